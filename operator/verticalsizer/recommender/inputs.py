"""Everything that the request and limit of one resource of one container depend on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from verticalsizer.api.spec import SizerSpec
from verticalsizer.api.spec_cpu_memory import ResourcePolicy
from verticalsizer.api.spec_enums import LimitPolicy
from verticalsizer.kube.limit_range import LimitRule
from verticalsizer.kube.pod import Pod, QosClass
from verticalsizer.kube.qos import qos_class
from verticalsizer.kube.quantity import CORE, Resource, round_down, round_up
from verticalsizer.kube.resize_rules import can_lower_in_place
from verticalsizer.kube.resource_quota import matching_quotas
from verticalsizer.kube.sizes import Side, Sizes, Slot, request_and_limit
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.constraint import Bound, Constraint, Effect
from verticalsizer.model.usage_stats import NO_USAGE, UsageStats, padded
from verticalsizer.reasons import CapReason


class RequestAndLimit(NamedTuple):
    request: int | None = None
    limit: int | None = None


@dataclass(frozen=True, slots=True)
class ResourceConstraints:
    """The guards' constraints on one resource of one container, by their effect."""

    _by_effect: Mapping[Effect, Sequence[Constraint]]

    def all(self, effect: Effect, side: Side | None = None) -> list[Bound]:
        found = self._by_effect.get(effect)
        return [each.bound for each in found if side in (None, each.slot.side)] if found else []

    def first(self, effect: Effect, side: Side | None = None) -> Bound | None:
        """Return the one from the earliest guard."""
        return next(iter(self.all(effect, side)), None) if effect in self._by_effect else None

    def amount(self, effect: Effect, side: Side | None = None) -> int:
        """Return the largest amount, or 0."""
        return max((each.amount for each in self.all(effect, side)), default=0) if effect in self._by_effect else 0

    def has(self, effect: Effect) -> bool:
        return effect in self._by_effect

    @property
    def ceiling(self) -> Bound | None:
        return min(self.all(Effect.CEILING), key=lambda bound: bound.amount, default=None)

    @property
    def raises_without_usage(self) -> bool:
        """Whether a guard asks for a size even if the container has no usage history."""
        has_floor = any(not floor.needs_usage for floor in self._by_effect.get(Effect.FLOOR, ()))
        return has_floor or self.has(Effect.MINIMUM) or self.has(Effect.RESCUE)


@dataclass
class ResourceInputs:
    """They are equal for a new pod and for the running ones, unless something limits what a resize can do.

    They are never changed. The class is not frozen only because that makes it several times slower to create.
    """

    request_slot: Slot
    policy: ResourcePolicy
    stats: UsageStats
    constraints: ResourceConstraints
    current: RequestAndLimit
    template: RequestAndLimit
    qos: QosClass
    whole_cores: bool
    lowers_limit: bool  # The sizer asks for a limit that follows usage, even below the template's.
    limit_rules: Sequence[LimitRule]  # The LimitRange rules on this resource of a container.
    limit_required_by: Bound | None  # The ResourceQuota or LimitRange that requires a limit.
    has_limit: bool  # The container is to have a limit.
    adds_limit_in_place: bool  # A resize is to give a running container its first limit.
    is_limit_frozen: bool  # The API server refuses to lower or add this limit in place.
    fills_node: bool
    no_shrink: Bound | None  # Why nothing may be lowered, if that is so.

    @property
    def resource(self) -> Resource:
        return self.request_slot.resource

    @property
    def is_guaranteed(self) -> bool:
        return self.qos is QosClass.GUARANTEED

    @property
    def unit(self) -> int:
        """What the request is rounded to."""
        return CORE if self.whole_cores else self.resource.unit

    @property
    def peak(self) -> int:
        return self.stats.resources[self.resource].peak

    @cached_property
    def padded_peak(self) -> int:
        return self.padded(self.peak)

    def padded(self, amount: int) -> int:
        return padded(amount, self.resource, self.policy.padding_percent)

    @property
    def keeps_limit(self) -> bool:
        """Whether the limit stays as it is, and the request must stay below it."""
        # To the kubelet a limit of 0 means no limit. But validation keeps the request below it, and no resize can
        # remove it.
        is_zero = self.current.limit == 0 and not self.is_guaranteed
        return is_zero or (self.policy.limit_policy is LimitPolicy.KEEP and bool(self.current.limit))

    @cached_property
    def request_bounds(self) -> tuple[Bound, list[Bound]]:
        """The request's lower bound, and the upper bounds on both the request and the limit.

        A LimitRange wins over every other bound, because the API server enforces it.
        """
        rules, constraints, policy = self.limit_rules, self.constraints, self.policy
        hard_lows = [Bound(r.minimum, CapReason.LIMIT_RANGE, r.name) for r in rules if r.minimum is not None]
        hard_lows += constraints.all(Effect.MINIMUM)
        low = max([self._min_allowed, *hard_lows, *constraints.all(Effect.FLOOR, Side.REQUEST)])

        highs = [Bound(r.maximum, CapReason.LIMIT_RANGE, r.name) for r in rules if r.maximum is not None]
        max_allowed = Bound(policy.max_allowed, CapReason.MAX_ALLOWED) if policy.max_allowed else None
        highs += [max([bound, *hard_lows]) for bound in (max_allowed, constraints.ceiling) if bound]
        # If no whole unit lies between the bounds, as from 100M to 100M, the upper bound is met exactly.
        highs = [
            high.at(whole) if (whole := round_down(high.amount, self.unit)) >= low.amount else high for high in highs
        ]

        is_templates_own = low.amount == self.template.request and not self.whole_cores
        lowest = low.amount if is_templates_own else round_up(low.amount, self.unit)
        return low.at(min([lowest, *(high.amount for high in highs)])), highs

    @property
    def _min_allowed(self) -> Bound:
        """The default minimum keeps a request from shrinking to nothing. It does not raise one that was set lower."""
        minimum: int = self.policy.min_allowed
        if self.policy.has_default_minimum and (written := self.template.request or self.template.limit):
            minimum = min(minimum, written)
        return Bound(max(minimum, 1), CapReason.MIN_ALLOWED)


def resource_inputs(
    spec: SizerSpec,
    pod: Pod,
    current: Sizes,
    stats: Mapping[str, UsageStats],
    constraints: Iterable[Constraint],
    qos: QosClass,
    snapshot: Snapshot,
    *,
    in_place: bool,
) -> Iterator[ResourceInputs]:
    """Yield the inputs for each managed resource of each long-running container. The webhook calls this too."""
    by_resource: dict[Slot, dict[Effect, list[Constraint]]] = defaultdict(dict)
    for constraint in constraints:
        by_resource[constraint.slot.request].setdefault(constraint.effect, []).append(constraint)

    for container in pod.long_running:
        for resource, policy in spec.managed(container.name).items():
            request, limit = request_and_limit(container.name, resource)
            # Under Keep, a limit that we never changed does not go back to the template's.
            is_left_alone = policy.limit_policy is LimitPolicy.KEEP and not pod.is_ours(limit)
            own_stats, own_constraints = stats.get(container.name, NO_USAGE), ResourceConstraints(by_resource[request])
            # A limit of 0 means no limit, and a new pod can do without it.
            present = RequestAndLimit(
                current.get(request), current.get(limit) if in_place else current.get(limit) or None
            )
            required_by, has_one = _limit_required_by(pod, qos, resource, snapshot), present.limit is not None
            must_have_limit = qos is QosClass.GUARANTEED or bool(required_by) or (in_place and has_one)
            has_limit = must_have_limit or _wants_limit(policy, own_constraints, has_one=has_one)
            yield ResourceInputs(
                request_slot=request,
                policy=policy,
                stats=own_stats,
                constraints=own_constraints,
                current=present,
                template=RequestAndLimit(
                    pod.template.get(request), None if is_left_alone else pod.template.get(limit) or None
                ),
                qos=qos,
                whole_cores=needs_whole_cores(policy, pod, limit, qos),
                lowers_limit=spec.lowers_limit(policy, qos),
                limit_rules=[rule for rule in snapshot.limit_rules if rule.resource is resource and not rule.per_pod],
                limit_required_by=required_by,
                has_limit=has_limit,
                adds_limit_in_place=in_place and has_limit and not present.limit,
                is_limit_frozen=in_place and not can_lower_in_place(pod, limit, snapshot),
                fills_node=spec.fill_node is not None,
                no_shrink=_why_no_shrink(policy, own_stats, own_constraints),
            )


def needs_whole_cores(policy: ResourcePolicy, pod: Pod, slot: Slot, qos: QosClass) -> bool:
    """Besides `wholeCores`, a Guaranteed template's whole cores stay whole. The static CPU policy pins no others."""
    has_whole_cores = slot.resource is Resource.CPU and pod.template.get(slot.limit, 0) % CORE == 0
    is_pinned = has_whole_cores and qos is QosClass.GUARANTEED and qos_class(pod, pod.template) is QosClass.GUARANTEED
    return policy.rounds_to_cores or is_pinned


def _wants_limit(policy: ResourcePolicy, constraints: ResourceConstraints, *, has_one: bool) -> bool:
    """Where nothing requires a limit, only `Ratio` adds one."""
    if constraints.has(Effect.NO_ADDED_LIMIT):
        return False
    return policy.limit_policy is LimitPolicy.RATIO or (has_one and policy.limit_policy is not LimitPolicy.REMOVE)


def _why_no_shrink(policy: ResourcePolicy, stats: UsageStats, constraints: ResourceConstraints) -> Bound | None:
    if stats.data_problem:
        return Bound(0, CapReason.DOUBT)
    return constraints.first(Effect.NO_SHRINK) if policy.shrink else Bound(0, CapReason.SHRINK_OFF)


def _limit_required_by(pod: Pod, qos: QosClass, resource: Resource, snapshot: Snapshot) -> Bound | None:
    """A LimitRange's default counts as a requirement, since the API server would add that limit whatever the usage."""
    for quota in matching_quotas(snapshot.quotas, pod, qos) if snapshot.quotas else ():
        if quota.dimension == (Side.LIMIT, resource):
            return Bound(0, CapReason.RESOURCE_QUOTA, quota.name)
    for rule in snapshot.limit_rules:
        if rule.resource is resource and (rule.maximum or rule.ratio or Side.LIMIT in rule.defaults):
            return Bound(0, CapReason.LIMIT_RANGE, rule.name)
    return None
