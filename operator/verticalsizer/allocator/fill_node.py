"""`fillNode`: pods grow by a step each interval into capacity that nobody else wants, and give it back first."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from fractions import Fraction

from verticalsizer.allocator.demand import Demand
from verticalsizer.allocator.spare_capacity import demand_on_spare, share_of_spare, within_limit_ranges
from verticalsizer.api.status_stored import StoredState
from verticalsizer.kube.node_capacity import node_quotas
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.pod_totals import pod_total
from verticalsizer.kube.quantity import Resource, percent_of, round_down, round_up
from verticalsizer.kube.resize_status import why_not_applied
from verticalsizer.kube.resource_quota import Ledger
from verticalsizer.kube.sizes import REQUESTS, UNBOUNDED, Side, Sizes, capped_at
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.allocation import PodAllocation
from verticalsizer.model.timing import Timing
from verticalsizer.model.workload import Workload, WorkloadKey
from verticalsizer.recommender.qos_class import preserve_qos


def fill_nodes(
    allocations: Mapping[str, PodAllocation],
    workloads: Mapping[WorkloadKey, Workload],
    ledger: Ledger,
    snapshot: Snapshot,
    timing: Timing,
) -> dict[str, PodAllocation]:
    """Return the new allocations of the pods that fill their nodes, by pod name."""
    demands = {
        demand_on_spare(workloads[each.workload], each, snapshot): each
        for each in allocations.values()
        if each.bounds.fill_step_percent and each.pod.node in snapshot.node_loads
    }
    if not demands:
        return {}
    # What other namespaces have filled gives way to a pod's real need, but not to our filling.
    filled_elsewhere = {
        line: load.surplus.get(line.dimension.resource, 0)
        for node, load in snapshot.node_loads.items()
        for line in node_quotas(node, snapshot)
    }
    share = share_of_spare(demands, ledger.minus(filled_elsewhere), snapshot)

    def grow(side: Side, end_of: Callable[[Demand], Sizes]) -> None:
        ends = {d: within_limit_ranges(d.bounds, share.sizes[d], end_of(d), snapshot) for d in demands}
        share.grow({d: {s: n if s.side is side else share.sizes[d][s] for s, n in ends[d].items()} for d in demands})

    def with_limits(demand: Demand) -> Sizes:
        allocation = demands[demand]
        return _with_limits_in_proportion(share.sizes[demand], allocation, workloads[allocation.workload].stored)

    # First each pod keeps what it has already, as far as that is still free.
    grow(Side.REQUEST, lambda demand: _stepped(demand, demand.pod.sizes, ()))
    grow(Side.LIMIT, lambda demand: capped_at(with_limits(demand), demand.pod.sizes))
    if timing.is_new_interval and not any(_is_being_resized(demand.pod, timing) for demand in demands):
        behind = {resource: _one_step_behind(demands, resource) for resource in Resource}
        grow(Side.REQUEST, lambda d: _stepped(d, share.sizes[d], [r for r in Resource if d in behind[r]]))
        grow(Side.REQUEST, lambda d: _stepped(d, share.sizes[d], list(Resource)))
        grow(Side.LIMIT, with_limits)

    final = {demand: preserve_qos(share.sizes[demand], demand.bounds, snapshot) for demand in demands}
    return {each.pod.name: each._replace(sizes=d.sizes_of(each.pod, final[d])) for d, each in demands.items()}


def surplus_by_node(
    ordinary: Mapping[str, PodAllocation], filled: Mapping[str, PodAllocation]
) -> dict[str, Counter[Resource]]:
    """Return the requests that filling has added on each node. Other namespaces may count on getting those back."""
    surplus: dict[str, Counter[Resource]] = defaultdict(Counter)
    for name, allocation in filled.items():
        for resource, requests in REQUESTS.items():
            pod = allocation.pod
            added = pod_total(pod, allocation.sizes, requests) - pod_total(pod, ordinary[name].sizes, requests)
            surplus[pod.node or ""][resource] += added
    return surplus


def _is_being_resized(pod: Pod, timing: Timing) -> bool:
    """No pod takes a step while a kubelet is still applying the last one, unless that kubelet hangs."""
    if pod.resize:
        return not pod.resize.reason and pod.resize.since > timing.overdue_before
    return bool(why_not_applied(pod))


def _step_percent(demand: Demand) -> int:
    """A pod that is below its ordinary target goes there first, and takes no step."""
    pod = demand.pod
    is_ready = not pod.resize and all(pod.sizes.get(slot, 0) >= amount for slot, amount in demand.target.items())
    return demand.bounds.fill_step_percent if is_ready else 0


def _one_step_behind(demands: Collection[Demand], resource: Resource) -> set[Demand]:
    """Return the pods that lag behind another on their node, because they started later or a write was lost.

    They take an extra step. Steps are proportional, so the gap would otherwise only widen.
    """
    requests = REQUESTS[resource]
    multiples = {
        demand: Fraction(pod_total(demand.pod, demand.pod.sizes, requests), ordinary)
        for demand in demands
        if _step_percent(demand) and (ordinary := pod_total(demand.pod, demand.target, requests))
    }
    leaders: dict[tuple[str | None, int], Fraction] = {}
    for demand, multiple in multiples.items():
        peers = (demand.pod.node, _step_percent(demand))
        leaders[peers] = max(multiple, leaders.get(peers, multiple))
    return {
        demand
        for demand, multiple in multiples.items()
        if multiple * (100 + _step_percent(demand)) <= 100 * leaders[demand.pod.node, _step_percent(demand)]
    }


def _stepped(demand: Demand, start: Sizes, stepping: Collection[Resource]) -> Sizes:
    """Return the demand's target with the requests of `start`, and with the `stepping` resources one step higher."""
    sizes, ranges, percent = dict(demand.target), demand.bounds.ranges, _step_percent(demand)
    for slot, allowed in ranges.items():
        if slot.side is Side.REQUEST and not demand.pod.restarts_on(slot):
            amount = start.get(slot, 0)
            if percent and slot.resource in stepping:
                amount = round_up(percent_of(amount, 100 + percent), allowed.unit)
            highs = [ranges[each].high or UNBOUNDED for each in (slot, slot.limit) if each in ranges]
            sizes[slot] = max(sizes[slot], min(amount, *highs))
    return sizes


def _with_limits_in_proportion(filled: Sizes, allocation: PodAllocation, stored: StoredState) -> Sizes:
    """Raise each limit so that it has the same ratio to its request as in the ordinary target."""
    sizes, ordinary = dict(filled), allocation.set_sizes
    for slot, allowed in allocation.bounds.ranges.items():
        # Under `Remove` the target has no limit, so each step would scale the result of the one before.
        has_no_base = slot.container in stored.containers and slot not in stored.target
        if slot.side is Side.LIMIT and ordinary[slot.request] and not has_no_base:
            scaled = round_down(ordinary[slot] * filled[slot.request] // ordinary[slot.request], allowed.unit)
            sizes[slot] = max(filled[slot], min(scaled, allowed.high or UNBOUNDED))
    return sizes
