"""The state of a container as the kubelet reports it: its restarts, its OOM kills and how its last run ended."""

from typing import NamedTuple

from verticalsizer.kube.sizes import Json
from verticalsizer.kube.times import HOUR, MINUTE, parse_time

SIGKILL_EXIT = 137
MAX_STARTUP_TIME = 15 * MINUTE  # A container that is not ready after this long no longer counts as starting.
MAX_CLOCK_SKEW = HOUR  # How wrong a node's clock may be without costing or repeating a rescue.
_RECENT = 5 * MINUTE
_SHORT_RUN = 10 * MINUTE  # After a longer run than this, the kubelet resets its restart back-off.
_NODE_RESTARTED = ("Unknown", "ContainerStatusUnknown")


class Run(NamedTuple):
    """One run of a container, from its start to its termination."""

    began: float
    ended: float
    exit_code: int

    @property
    def is_short(self) -> bool:
        return self.ended - self.began < _SHORT_RUN


class ContainerState(NamedTuple):
    """The part of a container's status that sizing needs."""

    restarts: int = 0
    started: float = 0.0  # When its current run started, or 0 while it is not running.
    oom_killed: float | None = None  # When it was OOM-killed, if that is how its last run ended.
    last_run: Run | None = None  # The last run that has ended, unless a restart of the node ended it.
    ready: bool = True
    # The seconds that `node_clock.py` has added to `started`, and to the times of the last run.
    start_delay: float = 0
    end_delay: float = 0

    @property
    def ended(self) -> float:
        """When its last run ended, or 0."""
        return self.last_run.ended if self.last_run else self.oom_killed or 0

    def delayed(self, start_delay: float, end_delay: float) -> "ContainerState":
        """Return the state with its times this many seconds later than the kubelet reported them."""
        run, shift = self.last_run, end_delay - self.end_delay
        return self._replace(
            started=self.started + start_delay - self.start_delay,
            oom_killed=self.oom_killed and self.oom_killed + shift,
            last_run=run and Run(run.began + shift, run.ended + shift, run.exit_code),
            start_delay=start_delay,
            end_delay=end_delay,
        )

    def as_reported(self) -> "ContainerState":
        return self.delayed(0, 0)

    def was_just_killed(self, now: float) -> bool:
        """Whether the container was OOM-killed in the last few minutes."""
        return self.oom_killed is not None and now - self.oom_killed < _RECENT

    def has_just_ended(self, now: float) -> bool:
        """Whether a run of the container ended in the last few minutes, by an OOM kill or otherwise."""
        return self.was_just_killed(now) or (self.last_run is not None and now - self.last_run.ended < _RECENT)

    def is_crash_looping(self, now: float) -> bool:
        """Whether the container keeps exiting soon after it starts.

        A container that is running again still counts until it has outlived its last run by a clear margin.
        """
        run = self.last_run
        if not run or not run.is_short or not self.restarts:
            return False
        return not self.started or (self.restarts > 1 and now - self.started < 2 * (run.ended - run.began) + 5)

    @classmethod
    def parse(cls, status: Json) -> "ContainerState":
        state = status.get("state", {})
        ended = state.get("terminated") or status.get("lastState", {}).get("terminated", {})
        finished = parse_time(ended.get("finishedAt"))
        run = Run(parse_time(ended.get("startedAt")) or finished, finished, ended.get("exitCode", 0))
        return cls(
            restarts=status.get("restartCount", 0),
            started=parse_time(state.get("running", {}).get("startedAt")),
            oom_killed=finished if ended.get("reason") == "OOMKilled" else None,
            last_run=run if ended and ended.get("reason") not in _NODE_RESTARTED else None,
            ready=status.get("ready", True),
        )


def container_states(pod_status: Json) -> dict[str, ContainerState]:
    """Return the state of each container and init container of a pod, by name."""
    statuses = (*pod_status.get("initContainerStatuses", ()), *pod_status.get("containerStatuses", ()))
    return {status["name"]: ContainerState.parse(status) for status in statuses}
