"""Shares the free capacity of nodes. A pod grows as far as its node allows, and gives growth back for a pending pod."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from verticalsizer.allocator.demand import Demand, by_priority
from verticalsizer.allocator.fair_share_algorithm import FairShare, PendingPods
from verticalsizer.allocator.reclaim import without_growth
from verticalsizer.kube.node_capacity import check_node_size, node_ledger, node_quotas, placement_costs
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.resize_status import is_resize_stuck
from verticalsizer.kube.resource_quota import Cost, Ledger, charge, cost, weighted_sum
from verticalsizer.kube.sizes import UNBOUNDED, Sizes, capped_at, changed_values
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.allocation import PodAllocation
from verticalsizer.model.timing import Timing
from verticalsizer.model.workload import Workload, WorkloadKey
from verticalsizer.reasons import Cause, Reason

_MAX_PENDING_PODS = 50
_UNSCHEDULABLE = Cause(Reason.POD_PENDING, "no node has room for it, and it has given back what it safely can")


def share_nodes(
    allocations: Sequence[PodAllocation], workloads: Mapping[WorkloadKey, Workload], snapshot: Snapshot, timing: Timing
) -> tuple[dict[str, PodAllocation], Ledger]:
    """Return the allocations by pod name, and the capacity that they leave free.

    A node whose load is not in the snapshot limits nothing.
    """
    result = {
        each.pod.name: _shrunk_if_unschedulable(each, workloads[each.workload], snapshot, timing)
        for each in allocations
    }
    ledger = node_ledger((_without_stuck_growth(pod, timing) for pod in snapshot.pods), snapshot)
    pending = _pending_pods(result, snapshot, timing)
    by_node: dict[str, list[PodAllocation]] = defaultdict(list)
    for each in allocations:
        if each.pod.node and each.pod.node in snapshot.node_loads:
            by_node[each.pod.node].append(each)
    uncontested = {} if pending else _uncontested_nodes(by_node, ledger, snapshot)

    demands = {}
    for each in allocations:
        if each.pod.node in by_node and each.pod.node not in uncontested:
            as_running = each._replace(pod=_without_stuck_growth(each.pod, timing))
            lines = node_quotas(each.pod.node, snapshot)
            demands[Demand.for_pod(workloads[each.workload], as_running, (), lines)] = each

    ledger = ledger.minus(weighted_sum(*((1, extra) for extra in uncontested.values())))
    share = FairShare(ledger, {d: charge(d.quotas, d.pod, d.pod.sizes) for d in demands}, snapshot)
    share.start()
    share.make_room_for(pending)
    for peers in by_priority(share.sizes):
        share.grow_to_targets(peers)
        share.settle(peers)

    for demand, allocation in demands.items():
        sizes = demand.sizes_of(demand.pod, share.final_sizes(demand)[0])
        if sizes != allocation.sizes:
            result[allocation.pod.name] = allocation.held_at(sizes, _why_node_limits(allocation, sizes, snapshot))
    return result, share.ledger


def _uncontested_nodes(
    by_node: Mapping[str, Sequence[PodAllocation]], ledger: Ledger, snapshot: Snapshot
) -> dict[str, Cost]:
    """Return the nodes that have room for all growth, so that there is nothing to share, with what their resizes take.

    A node that is overcommitted has no room even if nothing grows. And room is not the only question where a pod is
    held or its resize has failed, or where a LimitRange sets a ratio.
    """
    if any(rule.ratio is not None for rule in snapshot.limit_rules):
        return {}
    found: dict[str, Cost] = {}
    for node, allocations in by_node.items():
        if not any(each.cause or (each.pod.resize and each.pod.resize.reason) for each in allocations):
            lines = node_quotas(node, snapshot)
            extras = [
                weighted_sum((1, cost(lines, each.pod, each.sizes)), (-1, charge(lines, each.pod, each.pod.sizes)))
                for each in allocations
            ]
            if all(sum(max(extra[line], 0) for extra in extras) <= ledger.headroom[line] for line in lines):
                found[node] = {line: sum(extra[line] for extra in extras) for line in lines}
    return found


def _shrunk_if_unschedulable(
    allocation: PodAllocation, workload: Workload, snapshot: Snapshot, timing: Timing
) -> PodAllocation:
    """A pod that finds no node first gives back its own growth."""
    pod = allocation.pod
    if (
        not pod.unschedulable
        or not pod.unschedulable.lacks_resources
        or timing.now - pod.unschedulable.since < timing.interval
    ):
        return allocation
    demand = Demand.for_pod(workload, allocation, (), ())
    # Nothing runs yet, so the template's own limit is as safe as it ever was.
    ranges = {
        slot: allowed._replace(safety_floor=min(allowed.safety_floor, pod.template.get(slot.limit, UNBOUNDED)))
        for slot, allowed in demand.bounds.ranges.items()
    }
    sizes = without_growth(replace(demand.bounds, ranges=ranges), demand.average, snapshot)
    return allocation.held_at(sizes, _UNSCHEDULABLE)


def _without_stuck_growth(pod: Pod, timing: Timing) -> Pod:
    """Growth that the kubelet will not make must compete for the node again, and is withdrawn if there is no room."""
    if is_resize_stuck(pod, timing.overdue_before):
        return replace(pod, sizes=capped_at(pod.sizes, pod.reported))
    return pod


def _pending_pods(allocations: Mapping[str, PodAllocation], snapshot: Snapshot, timing: Timing) -> list[PendingPods]:
    """Return the unschedulable pods of all namespaces, in the scheduler's order."""
    pods = [
        (pod, capped_at(allocations[pod.name].sizes, pod.sizes) if pod.name in allocations else pod.sizes)
        for pod in snapshot.pods
        if pod.unschedulable and pod.is_active
    ]
    pods += [(pod, pod.sizes) for pod in snapshot.pending_elsewhere]
    pods.sort(key=lambda entry: (-entry[0].priority, entry[0].created, entry[0].name))
    return [
        PendingPods(
            placement_costs(pod, sizes, snapshot), reclaims_growth=pod.is_pending_for_resources(timing.overdue_before)
        )
        for pod, sizes in pods[:_MAX_PENDING_PODS]
    ]


def _why_node_limits(allocation: PodAllocation, reached: Sizes, snapshot: Snapshot) -> Cause:
    short = {slot.resource for slot in changed_values(reached, allocation.sizes)}
    return check_node_size(allocation.pod, allocation.sizes, snapshot) or Cause(
        Reason.NODE_FULL,
        f"node {allocation.pod.node} has too little free {' and '.join(sorted(short))}, so more would be Deferred",
        "Free some, or move the pod",
    )
