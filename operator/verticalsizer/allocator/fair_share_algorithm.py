"""Divides headroom fairly among demands. It works the same for ResourceQuotas and for nodes."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence, Set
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
from verticalsizer.recommender.partial_growth import FULL_PROGRESS, Growth, grown_while, growth_order, max_progress
from verticalsizer.recommender.qos_class import preserve_qos


class PendingPods(NamedTuple):
    """Pods that do not exist yet, or have no node yet, and that need headroom."""

    costs: Sequence[Cost]  # What one of them costs, for each place that it could go to.
    number: int = 1
    reclaims_growth: bool = True  # Running pods give back their growth for it.


class _Stop(NamedTuple):
    """Where growth ends."""

    progress: int = FULL_PROGRESS  # The highest that fits.
    full: Sequence[Quota] = ()  # The lines that any more would exceed.


class FairShare:
    """Tracks the size that each demand has been given so far, and the headroom that is left."""

    def __init__(self, ledger: Ledger, charged: Mapping[Demand, Cost], snapshot: Snapshot) -> None:
        """`charged` is what the ledger already counts for each demand."""
        self._headroom = dict(ledger.headroom)  # It changes in place, since it may have thousands of nodes' lines.
        self.ledger, self.snapshot = Ledger(self._headroom), snapshot
        self._has_ratios = any(rule.ratio is not None for rule in snapshot.limit_rules)
        self.costs = dict(charged)
        self.sizes: dict[Demand, Sizes] = {}  # A demand is missing here if even its smallest size does not fit.

    def extra_cost(self, sizes: Mapping[Demand, Sizes]) -> Cost:
        """Return how much more headroom these sizes would take."""
        extra: dict[Quota, int] = {}
        for demand, each in sizes.items():
            for quota, amount in demand.cost_at(each).items():
                extra[quota] = extra.get(quota, 0) + amount
            for quota, amount in self.costs[demand].items():
                extra[quota] = extra.get(quota, 0) - amount
        return extra

    def assign(self, sizes: Mapping[Demand, Sizes]) -> None:
        if changed := {demand: each for demand, each in sizes.items() if each != self.sizes.get(demand)}:
            self._move_to(changed)

    def start(self) -> None:
        """Give each demand what it has now and still wants. That takes headroom if a limit has to be added."""
        demands = [demand for peers in by_priority(self.costs) for demand in peers]
        with self._ignoring_overdraft(self.ledger.headroom):
            self.assign({demand: demand.smallest for demand in demands if self._is_free(demand, demand.smallest)})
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
        before, headroom_before = {demand: self.sizes[demand] for demand in demands}, dict(self._headroom)
        self.assign({demand: lower(demand.bounds, sizes, self.snapshot) for demand, sizes in before.items()})
        freed = dict(self._headroom)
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
            ends = {demand: end for demand, end in ends.items() if end != self.sizes[demand]}
            reachable = {
                demand: self._within_ratios(demand, growth, dimension)
                for demand, end in ends.items()
                if dimension in growth_order(demand.bounds.qos)
                if (growth := self._growth_to(demand, end, dimension)).growing
            }
            self._grow_together(reachable, dimension)
            for demand, end in reachable.items():
                if end != self.sizes[demand]:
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
        for quota, amount in amounts.items():
            self._headroom[quota] -= amount

    def _move_to(self, sizes: Mapping[Demand, Sizes]) -> None:
        self._reserve(self.extra_cost(sizes))
        self.sizes |= sizes
        self.costs |= {demand: demand.cost_at(each) for demand, each in sizes.items()}

    def _is_free(self, demand: Demand, sizes: Sizes) -> bool:
        is_charged = demand.cost_at(sizes) == self.costs[demand]
        return is_charged or all(amount <= 0 for amount in self.extra_cost({demand: sizes}).values())

    @contextmanager
    def _ignoring_overdraft(self, headroom: Cost) -> Iterator[None]:
        """A quota that is already exceeded stops growth, but takes nothing away from the pods."""
        overdraft = {quota: amount for quota, amount in headroom.items() if amount < 0}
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
        while ends := {demand: end for demand, end in ends.items() if end != self.sizes[demand]}:
            full = self._grow_until_full({d: self._growth_to(d, end, dimension) for d, end in ends.items()})
            # The demands that do not draw on a line that is now full go on growing.
            ends = {d: end for d, end in ends.items() if full and self._leaves_alone(full, d, end)}

    def _grow_until_full(self, growths: Mapping[Demand, Growth]) -> set[Quota]:
        """Move all demands by the same progress, as far as that fits. Return the lines that stop them.

        A node stops only its own pods, so each node is searched by itself. That keeps the work linear in the pods.
        """
        by_node: dict[tuple[Quota, ...], dict[Demand, Growth]] = {}
        for demand, growth in growths.items():
            if demand.node_lines:
                by_node.setdefault(demand.node_lines, {})[demand] = growth
        on_nodes = {lines: self._find_stop(own, lines, {}) for lines, own in by_node.items()}
        ceilings = {demand: stop.progress for lines, stop in on_nodes.items() for demand in by_node[lines]}

        has_quota = any(len(demand.quotas) > len(demand.node_lines) for demand in growths)
        progress, full = self._find_stop(growths, self._headroom, ceilings) if has_quota else _Stop()
        self.assign(_sizes_at(progress, growths, ceilings))
        return {*full, *(line for stop in on_nodes.values() if stop.progress <= progress for line in stop.full)}

    def _find_stop(
        self, growths: Mapping[Demand, Growth], lines: Container[Quota], ceilings: Mapping[Demand, int]
    ) -> _Stop:
        def exceeded_at(progress: int) -> list[Quota]:
            extra = self.extra_cost(_sizes_at(progress, growths, ceilings))
            return [line for line in self.ledger.exceeded_by(extra) if line in lines]

        first_step = min(growth.first_step for growth in growths.values())
        progress = max_progress(lambda progress: not exceeded_at(progress), first_step)
        return _Stop(progress, exceeded_at(progress + 1)) if progress < FULL_PROGRESS else _Stop()

    def _growth_to(self, demand: Demand, end: Sizes, dimension: Dimension) -> Growth:
        return Growth.of(self.sizes[demand], end, dimension, demand.bounds.ranges)

    def _leaves_alone(self, full: Set[Quota], demand: Demand, sizes: Sizes) -> bool:
        return not any(amount and quota in full for quota, amount in self.extra_cost({demand: sizes}).items())

    def _grow_each_container(self, demand: Demand, end: Sizes, dimension: Dimension) -> None:
        """Let a container grow alone if that is free, as it is while a larger init container sets the pod's total."""

        def fits(sizes: Sizes) -> bool:
            has_headroom = not self.ledger.exceeded_by(self.extra_cost({demand: sizes}))
            return has_headroom and self._meets_ratios(demand, dimension, sizes)

        for slot, allowed in self._growth_to(demand, end, dimension).growing.items():
            self.assign({demand: grown_while(fits, self.sizes[demand], end, dimension, {slot: allowed})})

    def _within_ratios(self, demand: Demand, growth: Growth, dimension: Dimension) -> Sizes:
        if not self._has_ratios:
            return growth.at(FULL_PROGRESS)
        meets_ratios = partial(self._meets_ratios, demand, dimension)
        return grown_while(meets_ratios, growth.start, growth.end, dimension, growth.growing)

    def _meets_ratios(self, demand: Demand, dimension: Dimension, sizes: Sizes) -> bool:
        """Only a growing limit can break a LimitRange's `maxLimitRequestRatio`."""
        if not self._has_ratios or dimension.side is Side.REQUEST:
            return True
        return within_ratios(demand.pod, sizes, dimension.resource, self.snapshot.limit_rules)


def _sizes_at(progress: int, growths: Mapping[Demand, Growth], ceilings: Mapping[Demand, int]) -> dict[Demand, Sizes]:
    """`ceilings` has the highest progress that each demand's node allows."""
    return {demand: growth.at(min(progress, ceilings.get(demand, progress))) for demand, growth in growths.items()}
