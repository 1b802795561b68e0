"""The size that a cohort should have, before quota is shared out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

from verticalsizer.model.pod import Pod, QosClass
from verticalsizer.model.quantity import Resource
from verticalsizer.model.reasons import Cap, Cause
from verticalsizer.model.sizes import Dimension, Side, Sizes, Slot, changes, request_and_limit
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.goals.cohort import Cohort
from verticalsizer.sizing.goals.container import Pair, Range, Situation, choose
from verticalsizer.sizing.rules.admission import refusal_of_shape
from verticalsizer.sizing.rules.quota import covering

Capped = tuple[str, Resource, Cap]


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

    def moved_to(self, sizes: Sizes, cap: Cap) -> Self:
        return replace(self, sizes=sizes).capped(changes(self.sizes, sizes), cap)

    def capped(self, slots: Iterable[Slot], cap: Cap) -> Self:
        caps = (*self.caps, *((slot.container, slot.resource, cap) for slot in slots))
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
                request = limit._replace(side=Side.REQUEST)
                if self.tier is QosClass.GUARANTEED:
                    sizes[request] = sizes[limit] = max(sizes[request], min(sizes[limit], allowed.low))
                sizes[limit] = max(sizes[limit], sizes[request])
        return sizes


def container_goals(cohort: Cohort, tier: QosClass, snapshot: Snapshot, *, in_place: bool) -> Goal:
    """Every container by itself. In place, a resource whose resize would restart the container stays as it is."""
    current = cohort.current
    sizes = dict(cohort.shape.sizes)
    need: dict[Slot, int] = {}
    ranges: dict[Slot, Range] = {}
    caps: list[Capped] = []
    sized = cohort.sized_containers
    for container in cohort.shape.long_running:
        policies = cohort.group.spec.policies_for(container.name)
        if not policies or container.name not in sized:
            continue
        for resource in Resource:
            slots = request_and_limit(container.name, resource)
            choice = choose(
                Situation(
                    resource,
                    policies[resource],
                    cohort.estimates[container.name],
                    Pair(*map(current.get, slots)),
                    tier,
                    [rule for rule in snapshot.limit_rules if rule.resource is resource and not rule.per_pod],
                    _limit_demanded(cohort.shape, tier, resource, snapshot),
                    in_place,
                )
            )
            need |= {slot: amount for slot, amount in zip(slots, choice.need, strict=True) if amount is not None}
            if tier is QosClass.BEST_EFFORT or (in_place and resource in container.restarts_on):
                continue
            for slot, amount, allowed in zip(
                slots, choice.size, (choice.request_range, choice.limit_range), strict=True
            ):
                if amount is not None and allowed is not None:
                    sizes[slot], ranges[slot] = amount, allowed
            caps += [(container.name, resource, cap) for cap in choice.caps]
    return Goal(cohort, tier, sizes, need, ranges, tuple(caps))


def _limit_demanded(pod: Pod, tier: QosClass, resource: Resource, snapshot: Snapshot) -> bool:
    # A LimitRange's default counts: the server would add it to our resize, whatever the container uses.
    return any(
        quota.dimension == Dimension(Side.LIMIT, resource) for quota in covering(snapshot.quotas, pod, tier)
    ) or any(
        rule.resource is resource
        and (rule.maximum is not None or rule.ratio is not None or Side.LIMIT in rule.defaults)
        for rule in snapshot.limit_rules
    )
