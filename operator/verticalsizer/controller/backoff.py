"""Spaces out writes to a pod whose resize is refused, or undone by someone else."""

from collections.abc import Collection
from dataclasses import dataclass

from verticalsizer.model.pod import Pod
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizes import Sizes

_LONGEST_WAIT = 32  # intervals
_REVERTED = Cause(Reason.RESIZE_REVERTED, "something else restores its old size. Look for a webhook or another sizer")


@dataclass(frozen=True, slots=True)
class _Attempt:
    generation: tuple[str, int]  # of the sizer: an edit is tried at once
    sizes: Sizes
    failures: int
    until: float
    cause: Cause


class Backoff:
    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._attempts: dict[str, _Attempt] = {}

    def resting(self, pods: Collection[Pod], generations: Collection[tuple[str, int]], now: float) -> dict[str, Cause]:
        uids = {pod.uid for pod in pods}
        self._attempts = {uid: a for uid, a in self._attempts.items() if uid in uids and a.generation in generations}
        return {uid: attempt.cause for uid, attempt in self._attempts.items() if now < attempt.until}

    def record(self, pod: Pod, generation: tuple[str, int], sizes: Sizes, refusal: Cause | None, now: float) -> None:
        last = self._attempts.get(pod.uid)
        repeated = last is not None and last.sizes == sizes and last.cause is _REVERTED
        failures = (last.failures if last else 0) + 1 if refusal or repeated else 0
        wait = self._interval * min(2**failures, _LONGEST_WAIT) if failures else 0
        self._attempts[pod.uid] = _Attempt(generation, sizes, failures, now + wait, refusal or _REVERTED)
