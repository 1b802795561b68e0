"""Allocates what is scarce in a namespace: first quota, then node capacity, then whatever is spare."""

from collections.abc import Collection, Mapping, Sequence

from verticalsizer.allocator.apply_guard_holds import quota_kept_by_holds, with_hold
from verticalsizer.allocator.demand import Demand
from verticalsizer.allocator.fair_share_algorithm import PendingPods
from verticalsizer.allocator.fill_node import fill_nodes, surplus_by_node
from verticalsizer.allocator.future_pods import FuturePods, future_pods
from verticalsizer.allocator.node_sharing import share_nodes
from verticalsizer.allocator.quota_sharing import QuotaShares, share_quota
from verticalsizer.allocator.reclaim import without_larger_replicas_growth
from verticalsizer.allocator.replacement_reserve import replacement_cost
from verticalsizer.allocator.startup_boost import boost_starting_pods
from verticalsizer.api.sizer import Sizer
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.resource_quota import Cost, Ledger, Quota, charge, weighted_sum
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.allocation import Allocation, Hold, NamespaceAllocation, PodAllocation, QuotaUse
from verticalsizer.model.recommendation import RecommendationPair
from verticalsizer.model.timing import Timing
from verticalsizer.model.workload import PodSet, PodSetKey, Workload, WorkloadKey


def allocate(
    workloads: Mapping[WorkloadKey, Workload],
    sets_by_workload: Mapping[WorkloadKey, Sequence[PodSet]],
    recommendations: Mapping[PodSetKey, RecommendationPair],
    holds: Mapping[str, Sequence[Hold]],
    backoff: Collection[str],
    sizers: Sequence[Sizer],
    snapshot: Snapshot,
    timing: Timing,
) -> NamespaceAllocation:
    """`holds` are by pod name, and `backoff` has the uids of the pods that we do not write to for now."""
    pod_sets = [pod_set for key in workloads for pod_set in sets_by_workload[key]]
    stuck = {pod.uid for pod in snapshot.pods if pod.uid in backoff or (pod.resize and pod.resize.reason)}
    running: dict[PodSetKey, Demand] = {}
    new_only: dict[PodSetKey, Demand] = {}  # The targets that no resize reaches.
    for pod_set in pod_sets:
        key, lines = pod_set.key, snapshot.quotas
        workload, (for_new, for_running, *_) = workloads[key.workload], recommendations[key]
        if for_running:
            running[key] = Demand.for_pod_set(workload, pod_set, for_running, lines, in_place=True, stuck=stuck)
        if for_new is not for_running:
            new_only[key] = Demand.for_pod_set(workload, pod_set, for_new, lines, in_place=False)

    # 1. Quota for the running pods. A pod that is being deleted still holds its quota, but that only delays a resize.
    active = [pod for pod in snapshot.pods if pod.is_active] if snapshot.quotas else []
    charges = {pod.name: charge(snapshot.quotas, pod, pod.sizes) for pod in active}
    ledger = Ledger.from_charges(snapshot.quotas, charges.values())
    future = _with_unresized_pods(future_pods(sizers, snapshot), pod_sets, running, snapshot)
    # Growth can wait until a held pod has shrunk, but a missing replica cannot.
    available = ledger.minus(quota_kept_by_holds(running.values(), holds, snapshot)) if future.missing else ledger
    running, resized = _share_among_running_pods(running, charges, available, future, snapshot)
    running_pods = {key: resized.allocations[demand] for key, demand in running.items()}

    # 2. Quota for targets that only a new pod gets. They come second, so that advice takes nothing from a running pod.
    charged = {
        demand: _charged_after_resize(demand, charges, running.get(key), running_pods.get(key))
        for key, demand in new_only.items()
    }
    advised = share_quota(charged, resized.ledger, FuturePods(), resized.reserve, snapshot)
    new_pods = {
        s.key: advised.allocations[new_only[s.key]] if s.key in new_only else running_pods[s.key] for s in pod_sets
    }

    # 3. Each pod's size within its set's share, with the guards' holds applied.
    wanted = []
    exceeded = [quota for quota in snapshot.quotas if resized.ledger.headroom[quota] + resized.reserve[quota] < 0]
    for key, demand in running.items():
        set_sizes = running_pods[key].sizes
        for pod, sizes in demand.sizes_of_replicas(set_sizes, exceeded):
            allocation = PodAllocation(key.workload, pod, demand.bounds, set_sizes, sizes)
            for hold in holds.get(pod.name, ()):
                allocation = with_hold(allocation, hold, demand.target, is_replica_missing=bool(future.missing))
            wanted.append(allocation)

    # 4. Node capacity.
    pods, nodes = share_nodes(wanted, workloads, snapshot, timing)

    # 5. Spare capacity. A start is short, so it may borrow the reserve for rollouts. `fillNode` may not.
    spare = Ledger({**resized.ledger.headroom, **nodes.headroom})
    with_reserve = spare.minus(weighted_sum((-1, resized.reserve)))
    boosted, boost_cost = boost_starting_pods(pods, workloads, with_reserve, snapshot, timing)
    pods |= boosted
    filled = fill_nodes(pods, workloads, spare.minus(boost_cost), snapshot, timing)

    unmet = weighted_sum((1, resized.unreserved), *((1, allocation.unmet) for allocation in new_pods.values()))
    quotas = [
        QuotaUse(
            quota,
            _priority_classes(quota, active, charges),
            used=quota.hard - ledger.headroom[quota],
            wanted=quota.hard - advised.ledger.headroom[quota] + unmet.get(quota, 0),
        )
        for quota in snapshot.quotas
    ]
    return NamespaceAllocation(new_pods, running_pods, pods | filled, quotas, surplus_by_node(pods, filled))


def _share_among_running_pods(
    demands: dict[PodSetKey, Demand],
    charges: Mapping[str, Cost],
    ledger: Ledger,
    future: FuturePods,
    snapshot: Snapshot,
) -> tuple[dict[PodSetKey, Demand], QuotaShares]:
    """If a missing replica gets no quota, try again with the growth that only some replicas of a set have."""

    def share(among: Mapping[PodSetKey, Demand]) -> QuotaShares:
        return share_quota(
            {demand: _charged(demand, charges) for demand in among.values()}, ledger, future, {}, snapshot
        )

    shares = share(demands)
    if full := shares.ledger.exceeded_by(shares.refused):
        evened = {key: without_larger_replicas_growth(demand, full) for key, demand in demands.items()}
        if evened != demands and (retried := share(evened)).refused != shares.refused:
            return evened, retried
    return demands, shares


def _with_unresized_pods(
    future: FuturePods, pod_sets: Sequence[PodSet], resized: Collection[PodSetKey], snapshot: Snapshot
) -> FuturePods:
    """A pod that we no longer resize, as in mode Initial, may be smaller than its replacement. That needs a reserve."""
    pods = (pod for pod_set in pod_sets if snapshot.quotas and pod_set.key not in resized for pod in pod_set.pods)
    replacements = [PendingPods([extra]) for pod in pods if (extra := replacement_cost(pod, pod.sizes, snapshot))]
    return FuturePods(future.missing, [*future.surges, *replacements])


def _charged(demand: Demand, charges: Mapping[str, Cost]) -> Cost:
    """Return what quota counts for the demand's pods now. `charges` has that for each pod, by name.

    A workload with no pods is treated as if it had one, so that only its growth has to fit.
    """
    if not demand.quotas or not demand.pods:
        return charge(demand.quotas, demand.pod, demand.pod.sizes)
    return weighted_sum(*[(1, charges[pod.name]) for pod in demand.pods])


def _charged_after_resize(
    demand: Demand, charges: Mapping[str, Cost], running: Demand | None, allocation: Allocation | None
) -> Cost:
    if demand.quotas and running and allocation and allocation.fits:
        return running.cost_at(allocation.sizes)
    return _charged(demand, charges)


def _priority_classes(quota: Quota, active: Sequence[Pod], charges: Mapping[str, Cost]) -> list[str | None]:
    """Return the classes that the quota's scope names, and those of the pods that it counts."""
    scopes = (scope for scope in quota.scopes if (scope.key, scope.operator) == ("PriorityClass", "In"))
    named = [name for scope in scopes for name in scope.values]
    counted = [pod.priority_class for pod in active if quota in charges[pod.name]]
    return sorted({*named, *counted}, key=lambda name: name or "")
