"""When a plan is made, and at what pace."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from verticalsizer.model.reasons import Cause

_PATIENCE, _WATCH = 3, 5  # intervals


@dataclass(frozen=True, slots=True)
class Moment:
    now: float
    interval: float = 60
    resting: Mapping[str, Cause] = field(default_factory=dict)  # uids of pods that get no write for now, and why
    new_round: bool = True  # the first pass of its interval

    @property
    def watch(self) -> float:
        """How long one pod tries a shrink before the others follow."""
        return _WATCH * self.interval

    def has_waited(self, since: float) -> bool:
        """Long enough that the scheduler, the kubelet or a node autoscaler has had its turn."""
        return self.now - since >= _PATIENCE * self.interval
