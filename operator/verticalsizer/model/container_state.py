"""What the kubelet says of a container's runs."""

from typing import NamedTuple

from verticalsizer.model.clock import MINUTE, parse_time
from verticalsizer.model.sizes import Json

_RECENT = 5 * MINUTE


class ContainerState(NamedTuple):
    restarts: int = 0
    started: float = 0.0  # 0 while it is down
    oom_killed: float | None = None  # when, if that is how its latest run ended

    def was_just_killed(self, now: float) -> bool:
        return self.oom_killed is not None and now - self.oom_killed < _RECENT

    @classmethod
    def parse(cls, status: Json) -> "ContainerState":
        state = status.get("state", {})
        ended = state.get("terminated") or status.get("lastState", {}).get("terminated", {})
        return cls(
            status.get("restartCount", 0),
            parse_time(state.get("running", {}).get("startedAt")),
            parse_time(ended.get("finishedAt")) if ended.get("reason") == "OOMKilled" else None,
        )


def container_states(pod_status: Json) -> dict[str, ContainerState]:
    statuses = (*pod_status.get("initContainerStatuses", ()), *pod_status.get("containerStatuses", ()))
    return {status["name"]: ContainerState.parse(status) for status in statuses}
