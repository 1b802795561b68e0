"""Hands single pods the capacity that is still free after every target has been met."""

from collections.abc import Collection

from verticalsizer.allocator.demand import Demand
from verticalsizer.allocator.fair_share_algorithm import FairShare
from verticalsizer.kube.node_capacity import node_quotas
from verticalsizer.kube.resource_quota import Ledger, cost
from verticalsizer.kube.sizes import Sizes
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.allocation import PodAllocation
from verticalsizer.model.recommendation import SizeBounds
from verticalsizer.model.workload import Workload
from verticalsizer.recommender.partial_growth import grown_while, growth_order


def share_of_spare(demands: Collection[Demand], ledger: Ledger, snapshot: Snapshot) -> FairShare:
    """Return a fair share in which each demand starts at its target. The ledger has already paid for that."""
    share = FairShare(ledger, {demand: cost(demand.quotas, demand.pod, demand.target) for demand in demands}, snapshot)
    share.assign({demand: demand.target for demand in demands})
    return share


def demand_on_spare(workload: Workload, allocation: PodAllocation, snapshot: Snapshot) -> Demand:
    """Spare capacity must be free both in the quotas and on the pod's node."""
    return Demand.for_pod(workload, allocation, snapshot.quotas, node_quotas(allocation.pod.node, snapshot))


def within_limit_ranges(bounds: SizeBounds, start: Sizes, end: Sizes, snapshot: Snapshot) -> Sizes:
    """Go from `start` towards `end` as far as the LimitRanges allow the whole pod to."""
    for dimension in growth_order(bounds.qos):
        start = grown_while(lambda sizes: not bounds.rejection(sizes, snapshot), start, end, dimension, bounds.ranges)
    return start
