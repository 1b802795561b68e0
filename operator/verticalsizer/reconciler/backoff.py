"""Spaces out the writes to a pod whose resize the API server refuses, or that something else keeps undoing."""

from collections.abc import Iterable
from typing import NamedTuple

from verticalsizer.api.sizer import Sizer
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.sizes import Sizes
from verticalsizer.model.timing import Timing
from verticalsizer.reasons import Cause, Reason

_LONGEST_WAIT = 32  # Intervals.
_REVERTED = Cause(Reason.RESIZE_REVERTED, "something else restores its old size", "Look for a webhook or another sizer")


class _Attempt(NamedTuple):
    sizer: tuple[str, int]  # Its uid and generation. An edit of the sizer ends the back-off.
    sizes: Sizes
    failures: int
    until: float
    cause: Cause


class PodBackoff:
    """It lives only in memory, so a restart of the operator costs each pod at most one early write."""

    def __init__(self) -> None:
        self._attempts: dict[str, _Attempt] = {}  # By pod uid.

    def waiting(self, pods: Iterable[Pod], sizers: Iterable[Sizer], now: float) -> dict[str, Cause]:
        """Return the uids of the pods that must not be written to now, and why. Forget the pods that are gone."""
        uids, versions = {pod.uid for pod in pods}, {(sizer.uid, sizer.generation) for sizer in sizers}
        self._attempts = {uid: each for uid, each in self._attempts.items() if uid in uids and each.sizer in versions}
        return {uid: attempt.cause for uid, attempt in self._attempts.items() if now < attempt.until}

    def record(self, pod: Pod, sizer: Sizer, sizes: Sizes, refusal: Cause | None, timing: Timing) -> None:
        """Note a resize that was sent. Having to send an accepted one again shows that it was undone."""
        last = self._attempts.get(pod.uid)
        was_undone = last is not None and last.sizes == sizes and last.cause is _REVERTED
        failures = (last.failures if last else 0) + 1 if refusal or was_undone else 0
        until = timing.now + (timing.interval * min(2**failures, _LONGEST_WAIT) if failures else 0)
        self._attempts[pod.uid] = _Attempt((sizer.uid, sizer.generation), sizes, failures, until, refusal or _REVERTED)
