"""The time of a reconcile, and the waits that follow from the operator's interval."""

from dataclasses import dataclass

_PATIENCE_INTERVALS = 3
_CANARY_INTERVALS = 5


@dataclass(frozen=True, slots=True)
class Timing:
    now: float
    interval: float = 60
    is_new_interval: bool = True  # This is the namespace's first reconcile in the current interval.

    @property
    def overdue_before(self) -> float:
        """The scheduler, the kubelet or a node autoscaler has had its chance at anything that began by this time."""
        return self.now - _PATIENCE_INTERVALS * self.interval

    @property
    def canary_period(self) -> float:
        """How many seconds one pod runs at a smaller size before the other replicas follow."""
        return _CANARY_INTERVALS * self.interval
