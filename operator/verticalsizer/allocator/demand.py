"""What a pod set, or a single pod, asks of a quota or a node."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

from verticalsizer.kube.pod import Pod
from verticalsizer.kube.quantity import round_down
from verticalsizer.kube.resource_quota import Cost, Quota, charge, cost, matching_quotas, weighted_sum
from verticalsizer.kube.sizes import Sizes, max_sizes
from verticalsizer.model.allocation import PodAllocation
from verticalsizer.model.recommendation import Recommendation, SizeBounds
from verticalsizer.model.workload import PodSet, Workload


@dataclass(eq=False, slots=True)
class Demand:
    """Demands are compared by identity, so that they can be the keys of the allocator's tables. They do not change."""

    bounds: SizeBounds
    target: Sizes
    exact_target: Sizes  # Before the dead band. A shortfall is measured against this.
    pods: Sequence[Pod]  # It is empty for a workload that has no pod.
    present: Sequence[Sizes]  # What each pod has now, without a start-up boost or what `fillNode` added.
    last_target: Sizes
    quotas: Sequence[Quota]  # The lines that it may draw on: those of ResourceQuotas, of its node, or both.
    in_place: bool = True  # False if it is for new pods, which all get exactly the same size.
    stuck: Collection[str] = ()  # The uids of pods whose shrink may never be applied, and so frees nothing.
    node_lines: tuple[Quota, ...] = ()  # Those of its lines that are its node's.
    # These are worked out when they are first needed. Most demands never need them.
    _points: tuple[Sizes, Sizes, Sizes] | None = field(default=None, init=False, repr=False)
    _distinct: Sequence[tuple[Pod, int]] = field(default=(), init=False, repr=False)
    _costs: dict[Hashable, Cost] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def for_pod_set(
        cls,
        workload: Workload,
        pod_set: PodSet,
        recommendation: Recommendation,
        quotas: Sequence[Quota],
        *,
        in_place: bool,
        stuck: Collection[str] = (),
    ) -> Self:
        present = [workload.base_sizes(pod) for pod in pod_set.pods or (pod_set.pod,)]
        bounds, target, exact = recommendation.bounds, recommendation.target, recommendation.exact_target
        return cls(bounds, target, exact, pod_set.pods, present, workload.stored.target, quotas, in_place, stuck)

    @classmethod
    def for_pod(
        cls, workload: Workload, allocation: PodAllocation, quotas: Sequence[Quota], node_lines: tuple[Quota, ...]
    ) -> Self:
        """A single pod has no replicas to match, so only safety keeps it from being lowered."""
        pod, sizes = allocation.pod, allocation.sizes
        ranges = {
            s: r._replace(equalize_floor=0) if r.equalize_floor else r for s, r in allocation.bounds.ranges.items()
        }
        bounds = replace(allocation.bounds, pod=pod, ranges=ranges)
        present, lines = [workload.base_sizes(pod)], (*quotas, *node_lines)
        return cls(bounds, sizes, sizes, (pod,), present, workload.stored.target, lines, node_lines=node_lines)

    @property
    def pod(self) -> Pod:
        return self.bounds.pod

    # The next three are the points from which the demand grows. None of them is above the target.

    @property
    def smallest(self) -> Sizes:
        """The size of the smallest replica."""
        return (self._points or self._starting_points())[0]

    @property
    def average(self) -> Sizes:
        """What the replicas have now, shared evenly among them."""
        return (self._points or self._starting_points())[1]

    @property
    def largest(self) -> Sizes:
        """The size of the largest replica."""
        return (self._points or self._starting_points())[2]

    def sizes_of(self, pod: Pod, shared: Sizes) -> Sizes:
        """Return the sizes of one replica when the demand as a whole has been given the `shared` size."""
        if not self.in_place:
            return shared
        if shared == pod.sizes:
            return pod.sizes
        # A replica keeps what is above the target only as long as the set is not giving up what it already has.
        equalized = [
            slot
            for slot in self.bounds.ranges
            if pod.sizes.get(slot, 0) <= self.target[slot] or shared[slot] < self.smallest[slot]
        ]
        return self.bounds.replica_sizes(pod, shared, equalized)

    def sizes_of_replicas(self, shared: Sizes, exceeded: Sequence[Quota]) -> Iterator[tuple[Pod, Sizes]]:
        """Yield each pod with its sizes, given the quotas that stay exceeded.

        A larger replica normally shrinks so that a smaller one can grow. Under an exceeded quota that growth would be
        refused, and each reconcile would lower the larger one again. So there it keeps what it has, up to the target.
        """
        kept = []
        if exceeded:
            resources = {quota.dimension.resource for quota in matching_quotas(exceeded, self.pod, self.bounds.qos)}
            kept = [s for s in self.bounds.ranges if s.resource in resources and shared[s] >= self.average[s]]
        for pod, present in zip(self.pods, self.present, strict=False):
            sizes = self.sizes_of(pod, shared)
            if kept:
                sizes = max_sizes([sizes, {slot: min(present.get(slot, 0), self.target[slot]) for slot in kept}])
            yield pod, sizes

    def cost_at(self, shared: Sizes) -> Cost:
        """Return the quota that all of its pods use once they run at the `shared` size."""
        if (known := self._costs.get(key := tuple(shared.items()))) is None:
            costs = []
            for pod, count in self._distinct or self._distinct_pods():
                price = charge if pod.uid in self.stuck else cost
                costs.append((count, price(self.quotas, pod, self.sizes_of(pod, shared))))
            known = self._costs[key] = weighted_sum(*costs)
        return known

    def _starting_points(self) -> tuple[Sizes, Sizes, Sizes]:
        start_at = partial(self.bounds.starting_point, self.target)
        if self.present.count(self.present[0]) == len(self.present):
            alike = start_at(self.present[0])
            self._points = alike, alike, alike
            return self._points
        smallest, average, largest = {}, {}, {}
        for slot, allowed in self.bounds.ranges.items():
            if amounts := [sizes[slot] for sizes in self.present if slot in sizes]:
                smallest[slot], largest[slot] = min(amounts), max(amounts)
                average[slot] = max(smallest[slot], round_down(sum(amounts) // len(amounts), allowed.unit))
        self._points = start_at(smallest), start_at(average), start_at(largest)
        return self._points

    def _distinct_pods(self) -> Sequence[tuple[Pod, int]]:
        """Return one pod for each size among the replicas, with how many have that size."""
        alike: dict[Hashable, list[Pod]] = {}
        for pod in self.pods or (self.pod,):
            alike.setdefault(pod.uid if pod.uid in self.stuck else frozenset(pod.sizes.items()), []).append(pod)
        self._distinct = [(pods[0], len(pods)) for pods in alike.values()]
        return self._distinct


def by_priority(demands: Iterable[Demand]) -> list[list[Demand]]:
    """Group demands by the priority of their pods, highest first."""
    classes: dict[int, list[Demand]] = {}
    for demand in demands:
        classes.setdefault(demand.pod.priority, []).append(demand)
    return [classes[priority] for priority in sorted(classes, reverse=True)]
