"""Shares the headroom of a namespace's ResourceQuotas among the demands on them, by priority."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from verticalsizer.allocator.demand import Demand, by_priority
from verticalsizer.allocator.fair_share_algorithm import FairShare, PendingPods
from verticalsizer.allocator.future_pods import FuturePods
from verticalsizer.allocator.reclaim import without_padding
from verticalsizer.allocator.replacement_reserve import FairShareWithReserve
from verticalsizer.kube.quantity import round_up
from verticalsizer.kube.resource_quota import Cost, Ledger, max_cost, weighted_sum
from verticalsizer.kube.sizes import Sizes, max_sizes
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.allocation import Allocation, Shortfall, has_rescue
from verticalsizer.model.constraint import Bound
from verticalsizer.reasons import CapReason


class QuotaShares(NamedTuple):
    allocations: Mapping[Demand, Allocation]
    ledger: Ledger  # The headroom that is left after the allocations and the reserves.
    reserve: Cost  # What is kept free for a rollout or a replacement.
    refused: Cost  # What missing replicas need and did not get.
    unreserved: Cost  # The same, and what the reserve lacks.


def share_quota(
    charged: Mapping[Demand, Cost], ledger: Ledger, future: FuturePods, reserved_already: Cost, snapshot: Snapshot
) -> QuotaShares:
    """Allocate what fits once all shrinks have been applied. `charged` is what the ledger counts for each demand."""
    if not snapshot.quotas:
        return QuotaShares({demand: Allocation(demand.target) for demand in charged}, ledger, {}, {}, {})

    # 1. Each demand keeps what it has and still wants.
    share = FairShareWithReserve(ledger, charged, snapshot)
    share.start()

    # 2. Missing replicas get their quota, if need be from what others have grown by.
    refused = weighted_sum(*map(_total_cost, share.make_room_for(future.missing)))

    # 3. Rescues. An outage now counts for more than a rollout later.
    for peers in by_priority(share.sizes):
        share.grow({demand: _with_rescue(demand, share.sizes[demand]) for demand in peers if has_rescue(demand.bounds)})

    # 4. Reserve quota for the largest single maxSurge, rounded down to whole pods, or for the largest replacement.
    # Concurrent rollouts share it, since each frees what it has borrowed.
    surges = [weighted_sum(_total_cost(each)) for each in future.surges]
    fitting = [
        weighted_sum((share.ledger.pods_that_fit(each.costs[0], each.number), each.costs[0]))
        if share.ledger.exceeded_by(total)
        else total
        for each, total in zip(future.surges, surges, strict=True)
    ]
    too_large = share.keep_reserve(max_cost([*fitting, reserved_already]), reserved_already)

    # 5. Smaller replicas catch up with their largest sibling.
    share.grow({demand: demand.largest for demand in share.sizes})

    # 6. Each priority class grows in turn. If it falls short, it takes the padding of the lower classes.
    classes = by_priority(share.sizes)
    for rank, peers in enumerate(classes):
        share.grow_to_targets(peers)
        _take_padding(share, peers, classes[rank + 1 :])
        share.settle(peers)

    full_reserve = max_cost([share.reserve, *too_large, *surges])
    return _result(share, refused, weighted_sum((1, full_reserve), (-1, share.reserve)))


def _total_cost(pods: PendingPods) -> tuple[int, Cost]:
    return pods.number, pods.costs[0]


def _with_rescue(demand: Demand, sizes: Sizes) -> Sizes:
    """Only the part of the growth that ends the outage goes first. The rest waits for its priority's turn."""
    floors = {slot: demand.bounds.rescue_floor(slot, demand.target) for slot in demand.bounds.ranges}
    return max_sizes([sizes, floors])


def _at_least(sizes: Sizes, floors: Sizes) -> Sizes:
    return sizes if sizes == floors else max_sizes([sizes, floors])


def _take_padding(share: FairShare, peers: Sequence[Demand], lower: Sequence[Sequence[Demand]]) -> None:
    """A class with `preemptionPolicy: Never` takes nothing from the others."""
    short = [demand for demand in peers if demand.pod.preempts and share.sizes[demand] != demand.target]
    if short and lower:
        with share.reclaiming(without_padding, chain.from_iterable(lower)):
            share.grow_to_targets(short)
            share.settle(short)


def _result(share: FairShareWithReserve, refused: Cost, missing_reserve: Cost) -> QuotaShares:
    """Work out which quotas hold each demand back, and by how much each would have to be raised."""
    final = {demand: share.final_sizes(demand) for demand in share.costs}
    unmet = {d: share.extra_cost({d: _at_least(sizes, d.exact_target)}) for d, (sizes, _) in final.items()}
    all_unmet = weighted_sum((1, refused), *((1, each) for each in unmet.values()))
    exhausted = share.ledger.exceeded_by(all_unmet)
    # If a quota is raised, the reserve is filled before any growth, so the shortfall includes it.
    lack = weighted_sum((1, all_unmet), (1, missing_reserve), (-1, share.ledger.headroom))
    all_shortfalls = [Shortfall(quota, round_up(lack[quota], quota.dimension.resource.unit)) for quota in exhausted]

    allocations = {}
    for demand, (sizes, caps) in final.items():
        shortfalls = tuple([each for each in all_shortfalls if unmet[demand].get(each.quota, 0) > 0])
        for quota, _ in shortfalls:
            caps += tuple(
                (slot, Bound(sizes[slot], CapReason.RESOURCE_QUOTA, quota.name))
                for slot in demand.bounds.ranges
                if slot.dimension == quota.dimension and sizes[slot] < demand.exact_target[slot]
            )
        allocations[demand] = Allocation(sizes, caps, shortfalls, unmet[demand], fits=demand in share.sizes)
    unreserved = weighted_sum((1, refused), (1, {quota: missing_reserve.get(quota, 0) for quota in exhausted}))
    return QuotaShares(allocations, share.ledger, share.reserve, refused, unreserved)
