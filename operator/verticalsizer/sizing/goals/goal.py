"""The size that a cohort should have, before quota is shared out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from verticalsizer.model.pod import Pod, QosClass
from verticalsizer.model.quantity import CORE, Resource
from verticalsizer.model.reasons import Cap, CapReason, Cause
from verticalsizer.model.sizes import Dimension, Side, Sizes, Slot, changes, request_and_limit
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.spec import LimitPolicy, Policy
from verticalsizer.sizing.goals.cohort import Cohort
from verticalsizer.sizing.goals.container import choose
from verticalsizer.sizing.goals.situation import Pair, Range, Situation
from verticalsizer.sizing.rules.admission import can_tighten, refusal_of_shape
from verticalsizer.sizing.rules.qos import qos_class
from verticalsizer.sizing.rules.quota import covering


class Capped(NamedTuple):
    slot: Slot
    cap: Cap
    amount: int  # what it left


@dataclass(frozen=True, slots=True)
class Goal:
    cohort: Cohort
    tier: QosClass
    sizes: Sizes  # of the whole pod
    need: Sizes
    ranges: Mapping[Slot, Range]  # of the numbers that are ours to move
    caps: tuple[Capped, ...] = ()

    @property
    def pod(self) -> Pod:
        return self.cohort.shape

    def caps_on(self, container: str, resource: Resource) -> list[Cap]:
        return list(
            dict.fromkeys(cap for slot, cap, _ in self.caps if (slot.container, slot.resource) == (container, resource))
        )

    def is_rescue(self, slot: Slot) -> bool:
        return bool(self.cohort.restraint(slot.container, slot.resource).rescue)

    def rescue_floor(self, slot: Slot) -> int:
        """The part of this value that ends an outage. The rest is ordinary growth."""
        floors = self.cohort.restraint(slot.container, slot.resource).rescue
        floor = max(floors.values(), default=0) if self.tier is QosClass.GUARANTEED else floors.get(slot.side, 0)
        return min(floor, self.sizes[slot])

    def rescues(self, pod: Pod) -> bool:
        return any(pod.sizes.get(slot, 0) < self.rescue_floor(slot) for slot in self.ranges)

    def moved_to(self, sizes: Sizes, cap: Cap) -> Self:
        return replace(self, sizes=sizes).capped(changes(self.sizes, sizes), cap)

    def capped(self, slots: Iterable[Slot], cap: Cap) -> Self:
        caps = (*self.caps, *(Capped(slot, cap, self.sizes[slot]) for slot in slots))
        return replace(self, caps=tuple(dict.fromkeys(caps)))

    def refusal(self, sizes: Sizes, snapshot: Snapshot) -> Cause | None:
        return refusal_of_shape(self.pod, sizes, snapshot.limit_rules, snapshot.quotas)

    def short_of(self, known: Sizes) -> dict[Slot, int]:
        """A size in our tier to grow from: `known` where it is under the goal, and the least allowed where unset."""
        sizes = dict(self.sizes)
        for slot, allowed in self.ranges.items():
            sizes[slot] = min(self.sizes[slot], known.get(slot) or allowed.low)
        for limit, allowed in self.ranges.items():
            if limit.side is Side.LIMIT:
                request = limit.request
                if self.tier is QosClass.GUARANTEED:
                    sizes[request] = sizes[limit] = max(sizes[request], min(sizes[limit], allowed.low))
                sizes[limit] = max(sizes[limit], sizes[request])
        return sizes


def container_goals(cohort: Cohort, tier: QosClass, snapshot: Snapshot, *, in_place: bool) -> Goal:
    """Every container by itself. A resource whose resize would restart it stays, unless the mode allows that."""
    current, spec = cohort.current, cohort.group.spec
    sizes = dict(cohort.shape.sizes)
    need: dict[Slot, int] = {}
    ranges: dict[Slot, Range] = {}
    caps: list[Capped] = []
    for container in cohort.shape.long_running:
        for resource, policy in spec.managed(container.name).items():
            slots, restarts = request_and_limit(container.name, resource), resource in container.restarts_on
            present, template = (Pair(*map(each.get, slots)) for each in (current, cohort.template))
            is_left = policy.limit_policy is LimitPolicy.KEEP and not cohort.shape.is_ours(slots[1])
            choice = choose(
                Situation(
                    resource=resource,
                    policy=with_pinned_cores(policy, cohort.shape, cohort.template, slots[1], tier),
                    estimate=cohort.estimates[container.name],
                    # A limit of 0 means none, and a new pod can do without it.
                    current=present if in_place else Pair(present.request, present.limit or None),
                    template=Pair(template.request, None if is_left else template.limit or None),
                    lowers_limit=spec.lowers_limit(policy, tier),
                    tier=tier,
                    restraint=cohort.restraint(container.name, resource),
                    rules=[rule for rule in snapshot.limit_rules if rule.resource is resource and not rule.per_pod],
                    limit_demanded=limit_demand(cohort.shape, tier, resource, snapshot),
                    in_place=in_place,
                    limit_stuck=in_place and not can_tighten(cohort.shape, slots[1], snapshot),
                    fills_node=bool(spec.fill_step_percent),
                )
            )
            need |= {slot: amount for slot, amount in zip(slots, choice.need, strict=True) if amount is not None}
            if tier is QosClass.BEST_EFFORT or (in_place and restarts and not spec.may_disrupt):
                continue
            for slot, amount, allowed in zip(
                slots, choice.size, (choice.request_range, choice.limit_range), strict=True
            ):
                if amount is None:
                    sizes.pop(slot, None)
                elif allowed:
                    sizes[slot], ranges[slot] = amount, allowed
            caps += [Capped(Slot(container.name, side, resource), cap, n) for side, (n, cap) in choice.caps]
    return Goal(cohort, tier, sizes, need, ranges, tuple(caps))


def with_pinned_cores(policy: Policy, pod: Pod, template: Sizes, slot: Slot, tier: QosClass) -> Policy:
    """A Guaranteed template's whole cores stay whole, since the kubelet's static CPU policy pins no others."""
    is_whole = slot.resource is Resource.CPU and template.get(slot.limit, 0) % CORE == 0
    is_pinned = is_whole and tier is QosClass.GUARANTEED and qos_class(pod, template) is QosClass.GUARANTEED
    return replace(policy, whole_cores=True) if is_pinned else policy


def limit_demand(pod: Pod, tier: QosClass, resource: Resource, snapshot: Snapshot) -> Cap | None:
    """What rules out having no limit. A LimitRange's default does: the server would add it, whatever the usage."""
    for quota in covering(snapshot.quotas, pod, tier):
        if quota.dimension == Dimension(Side.LIMIT, resource):
            return Cap(CapReason.RESOURCE_QUOTA, quota.name)
    for rule in snapshot.limit_rules:
        if rule.resource is resource and (rule.maximum or rule.ratio or Side.LIMIT in rule.defaults):
            return Cap(CapReason.LIMIT_RANGE, rule.name)
    return None
