"""Divides headroom fairly among demands. It works the same for ResourceQuotas and for nodes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from verticalsizer.allocator.demand import Demand, by_priority
from verticalsizer.allocator.reclaim import without_growth, without_padding
from verticalsizer.kube.limit_range import within_ratios
from verticalsizer.kube.resource_quota import Cost, Ledger, Quota, weighted_sum
from verticalsizer.kube.sizes import DIMENSIONS, Dimension, Side, Sizes
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.recommendation import Caps, SizeBounds, caps_between
from verticalsizer.reasons import CapReason
from verticalsizer.recommender.dead_band import apply_dead_band
from verticalsizer.recommender.partial_growth import FULL_PROGRESS, grown, grown_while, growth_order, max_progress
from verticalsizer.recommender.qos_class import preserve_qos


class PendingPods(NamedTuple):
    """Pods that do not exist yet, or have no node yet, and that need headroom."""

    costs: Sequence[Cost]  # What one of them costs, for each place that it could go to.
    number: int = 1
    reclaims_growth: bool = True  # Running pods give back their growth for it.


class FairShare:
    """Tracks the size that each demand has been given so far, and the headroom that is left."""

    def __init__(self, ledger: Ledger, charged: Mapping[Demand, Cost], snapshot: Snapshot) -> None:
        """`charged` is what the ledger already counts for each demand."""
        self.ledger, self.snapshot = ledger, snapshot
        self.costs = dict(charged)
        self.sizes: dict[Demand, Sizes] = {}  # A demand is missing here if even its smallest size does not fit.

    def extra_cost(self, sizes: Mapping[Demand, Sizes]) -> Cost:
        """Return how much more headroom these sizes would take."""
        return weighted_sum(
            *(term for demand, each in sizes.items() for term in ((1, demand.cost_at(each)), (-1, self.costs[demand])))
        )

    def assign(self, sizes: Mapping[Demand, Sizes]) -> None:
        self._reserve(self.extra_cost(sizes))
        self.sizes |= sizes
        self.costs |= {demand: demand.cost_at(each) for demand, each in sizes.items()}

    def start(self) -> None:
        """Give each demand what it has now and still wants. That takes headroom if a limit has to be added."""
        demands = [demand for peers in by_priority(self.costs) for demand in peers]
        with self._ignoring_overdraft(self.ledger.headroom):
            free = [each for each in demands if all(n <= 0 for n in self.extra_cost({each: each.smallest}).values())]
            self.assign({demand: demand.smallest for demand in free})
            for demand in demands:
                if demand not in self.sizes and not self.ledger.exceeded_by(self.extra_cost({demand: demand.smallest})):
                    self.assign({demand: demand.smallest})
            self.grow({demand: demand.average for demand in self.sizes})

    def make_room_for(self, pending: Sequence[PendingPods]) -> list[PendingPods]:
        """Reserve headroom for these pods, and take growth back if that makes one fit. Return those left without."""
        left = self._reserve_for(pending)
        if reclaiming := [each for each in left if each.reclaims_growth]:
            with self.reclaiming(without_growth, self.sizes):
                left = self._reserve_for(reclaiming)
        return left

    @contextmanager
    def reclaiming(
        self, lower: Callable[[SizeBounds, Sizes, Snapshot], Sizes], demands: Iterable[Demand]
    ) -> Iterator[None]:
        """Lower these demands for the length of the block, then give back whatever the block has not taken.

        Measured usage is given back before padding, and higher priorities before lower ones.
        """
        before, headroom_before = {demand: self.sizes[demand] for demand in demands}, self.ledger.headroom
        self.assign({demand: lower(demand.bounds, sizes, self.snapshot) for demand, sizes in before.items()})
        freed = self.ledger.headroom
        yield
        untouched = {quota: n for quota, n in headroom_before.items() if self.ledger.headroom[quota] >= freed[quota]}
        with self._ignoring_overdraft(untouched):
            unpadded = {
                demand: without_padding(demand.bounds, sizes, self.snapshot) for demand, sizes in before.items()
            }
            for ends in (unpadded, before):
                for peers in by_priority(before):
                    self.grow({demand: ends[demand] for demand in peers})

    def grow(self, ends: Mapping[Demand, Sizes]) -> None:
        """Raise these demands towards their ends, each by the same share of the way, as far as there is headroom."""
        for dimension in DIMENSIONS:
            reachable = {
                demand: self._within_ratios(demand, end, dimension)
                for demand, end in ends.items()
                if end != self.sizes[demand] and dimension in growth_order(demand.bounds.qos)
            }
            self._grow_together(reachable, dimension)
            for demand, end in reachable.items():
                self._grow_each_container(demand, end, dimension)

    def grow_to_targets(self, demands: Sequence[Demand]) -> None:
        self.grow({demand: demand.target for demand in demands})

    def settle(self, demands: Iterable[Demand]) -> None:
        """Fix these demands at their final sizes, which frees what the dead band drops."""
        self.assign({demand: self.final_sizes(demand)[0] for demand in demands})

    def final_sizes(self, demand: Demand) -> tuple[Sizes, Caps]:
        """Return a demand's share without growth that is too small for a resize, and in the right QoS class."""
        sizes = self.sizes.get(demand, demand.smallest)
        if sizes == demand.target and demand.in_place:
            return demand.target, ()
        # A target for new pods spends nothing now, so it stays at the last target even if that is a little more.
        anchors = [demand.average, demand.last_target] if demand.in_place else [demand.last_target]
        sizes = apply_dead_band(sizes, demand.bounds, anchors, self.snapshot, growth_only=demand.in_place)
        final = preserve_qos(sizes, demand.bounds, self.snapshot)
        return final, caps_between(sizes, final, CapReason.QOS_CLASS)

    def _reserve(self, amounts: Cost) -> None:
        self.ledger = self.ledger.minus(amounts)

    @contextmanager
    def _ignoring_overdraft(self, headroom: Cost) -> Iterator[None]:
        """A quota that is already exceeded stops growth, but takes nothing away from the pods."""
        overdraft = {quota: min(amount, 0) for quota, amount in headroom.items()}
        self._reserve(overdraft)
        yield
        self._reserve(weighted_sum((-1, overdraft)))

    def _reserve_for(self, pending: Sequence[PendingPods]) -> list[PendingPods]:
        left = []
        for pods in pending:
            best = max(pods.costs, key=lambda each: self.ledger.pods_that_fit(each, pods.number), default=None)
            fitting = 0 if best is None else self.ledger.pods_that_fit(best, pods.number)
            self._reserve(weighted_sum((fitting, best or {})))
            if fitting < pods.number:
                left.append(pods._replace(number=pods.number - fitting))
        return left

    def _grow_together(self, ends: Mapping[Demand, Sizes], dimension: Dimension) -> None:
        def at(progress: int) -> dict[Demand, Sizes]:
            return {d: grown(self.sizes[d], end, dimension, progress, d.bounds.ranges) for d, end in ends.items()}

        def exceeded_at(progress: int) -> list[Quota]:
            return self.ledger.exceeded_by(self.extra_cost(at(progress)))

        while ends := {demand: end for demand, end in ends.items() if end != self.sizes[demand]}:
            progress = max_progress(lambda progress: not exceeded_at(progress))
            full = exceeded_at(progress + 1) if progress < FULL_PROGRESS else []
            self.assign(at(progress))
            # The demands that do not draw on a quota that is now full go on growing.
            ends = {d: end for d, end in ends.items() if full and not any(map(self.extra_cost({d: end}).get, full))}

    def _grow_each_container(self, demand: Demand, end: Sizes, dimension: Dimension) -> None:
        """Let a container grow alone if that is free, as it is while a larger init container sets the pod's total."""

        def fits(sizes: Sizes) -> bool:
            has_headroom = not self.ledger.exceeded_by(self.extra_cost({demand: sizes}))
            return has_headroom and self._meets_ratios(demand, dimension, sizes)

        for slot, allowed in demand.bounds.ranges.items():
            if slot.dimension == dimension and self.sizes[demand][slot] < end[slot]:
                self.assign({demand: grown_while(fits, self.sizes[demand], end, dimension, {slot: allowed})})

    def _within_ratios(self, demand: Demand, end: Sizes, dimension: Dimension) -> Sizes:
        meets_ratios = partial(self._meets_ratios, demand, dimension)
        return grown_while(meets_ratios, self.sizes[demand], end, dimension, demand.bounds.ranges)

    def _meets_ratios(self, demand: Demand, dimension: Dimension, sizes: Sizes) -> bool:
        """Only a growing limit can break a LimitRange's `maxLimitRequestRatio`."""
        rules = self.snapshot.limit_rules
        return dimension.side is Side.REQUEST or within_ratios(demand.pod, sizes, dimension.resource, rules)
