"""Applies the guards' holds to the share of quota that a pod has been given."""

from collections.abc import Iterable, Mapping, Sequence

from verticalsizer.allocator.demand import Demand
from verticalsizer.kube.resource_quota import Cost, cost, weighted_sum
from verticalsizer.kube.sizes import Side, Sizes, capped_at, max_sizes
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.allocation import Hold, PodAllocation


def quota_kept_by_holds(demands: Iterable[Demand], holds: Mapping[str, Sequence[Hold]], snapshot: Snapshot) -> Cost:
    """Return the quota that held pods keep above their target, up to their template's size."""
    terms = []
    for demand in demands:
        for pod in (pod for pod in demand.pods if pod.name in holds):
            sizes = demand.sizes_of(pod, demand.target)
            kept = max_sizes([sizes, *(capped_at(hold.floors, pod.template) for hold in holds[pod.name])])
            terms += [(1, cost(snapshot.quotas, pod, kept)), (-1, cost(snapshot.quotas, pod, sizes))]
    return weighted_sum(*terms)


def with_hold(allocation: PodAllocation, hold: Hold, target: Sizes, *, is_replica_missing: bool) -> PodAllocation:
    """A hold postpones a shrink, but it does not keep quota that has gone to a missing replica or a higher class."""
    floors = capped_at(hold.floors, allocation.pod.template) if is_replica_missing else hold.floors
    floors = {slot: amount for slot, amount in floors.items() if allocation.set_sizes[slot] >= target[slot]}
    sizes = max_sizes([allocation.sizes, floors])
    sizes |= {slot.request: min(sizes[slot.request], n) for slot, n in sizes.items() if slot.side is Side.LIMIT}
    return hold.without_blocked(allocation if sizes == allocation.sizes else allocation.held_at(sizes, hold.cause))
