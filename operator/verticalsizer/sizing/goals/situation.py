"""What the size of one resource of one container depends on, and the bounds that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from verticalsizer.model.constraints import LimitRule
from verticalsizer.model.pod import QosClass
from verticalsizer.model.quantity import CORE, Resource, round_down, round_up
from verticalsizer.model.reasons import Bound, Cap, CapReason
from verticalsizer.model.spec import LimitPolicy, Policy
from verticalsizer.sizing.goals.estimate import Estimate
from verticalsizer.sizing.goals.restraint import Restraint

ANY_SIZE = 10**30


class Pair(NamedTuple):
    request: int | None = None
    limit: int | None = None


class Range(NamedTuple):
    """The values that a number may take instead of the chosen one, when a later step has to move it."""

    low: int
    high: int | None
    unit: int
    safe: int = 0  # no replica is lowered under this, even to make room for another pod
    spared: int = 0  # no replica is lowered under this just to equal the others

    def allows(self, amount: int) -> bool:
        return self.low <= amount and (self.high is None or amount <= self.high)


@dataclass(frozen=True, slots=True)
class Situation:
    resource: Resource
    policy: Policy
    estimate: Estimate
    current: Pair
    template: Pair
    lowers_limit: bool = False  # the sizer asks for one that follows usage, even under the template's
    tier: QosClass = QosClass.BURSTABLE
    restraint: Restraint = field(default_factory=Restraint)
    rules: Sequence[LimitRule] = ()  # those on containers, for this resource
    limit_demanded: Cap | None = None  # by what
    in_place: bool = True
    limit_stuck: bool = False  # the server refuses to lower or add it
    fills_node: bool = False

    @property
    def unit(self) -> int:
        return CORE if self.policy.whole_cores else self.resource.unit

    @property
    def peak(self) -> int:
        return self.estimate.figures[self.resource].peak

    @property
    def no_shrink(self) -> Cap | None:
        return Cap(CapReason.DOUBT) if self.estimate.doubt else self.restraint.no_shrink

    @property
    def keeps_limit(self) -> bool:
        # A limit of 0 means none to the kubelet. Yet validation holds the request under it, and no resize removes it.
        unlimited = self.current.limit == 0 and self.tier is not QosClass.GUARANTEED
        return unlimited or (self.policy.limit_policy is LimitPolicy.KEEP and bool(self.current.limit))

    @property
    def _min_allowed(self) -> int:
        """The default minimum stops a request from shrinking to nothing. It raises none that its author set lower."""
        if self.policy.has_default_minimum and (written := self.template.request or self.template.limit):
            return min(self.policy.min_allowed, written)
        return self.policy.min_allowed

    def bounds(self) -> tuple[Bound, list[Bound]]:
        """The request's lower bound, and the upper ones. A LimitRange wins: the server enforces it."""
        hard_lows = [Bound(r.minimum, Cap(CapReason.LIMIT_RANGE, r.name)) for r in self.rules if r.minimum is not None]
        hard_lows += filter(None, [self.restraint.minimum])
        highs = [Bound(r.maximum, Cap(CapReason.LIMIT_RANGE, r.name)) for r in self.rules if r.maximum is not None]
        allowed = self.policy.max_allowed and Bound(self.policy.max_allowed, Cap(CapReason.MAX_ALLOWED))
        highs += [max([bound, *hard_lows]) for bound in (allowed, self.restraint.ceiling) if bound]
        least = Bound(max(self._min_allowed, 1), Cap(CapReason.MIN_ALLOWED))
        low = max([least, *hard_lows, *self.restraint.request_floors])
        # Where no whole unit lies between the bounds, as from 100M to 100M, the upper one is met exactly.
        highs = [
            b._replace(amount=whole) if (whole := round_down(b.amount, self.unit)) >= low.amount else b for b in highs
        ]
        is_exact = low.amount == self.template.request and not self.policy.whole_cores
        amount = low.amount if is_exact else round_up(low.amount, self.unit)
        return low._replace(amount=min([amount, *(b.amount for b in highs)])), highs
