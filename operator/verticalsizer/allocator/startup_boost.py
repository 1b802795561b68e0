"""Gives a starting pod the CPU that its earlier starts used, out of spare capacity, until it is ready."""

from collections.abc import Mapping

from verticalsizer.allocator.demand import Demand
from verticalsizer.allocator.spare_capacity import demand_on_spare, share_of_spare, within_limit_ranges
from verticalsizer.kube.container_state import MAX_STARTUP_TIME
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.quantity import Resource, round_up
from verticalsizer.kube.resource_quota import Cost, Ledger, weighted_sum
from verticalsizer.kube.sizes import Side, Sizes, Slot, max_sizes
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.times import MINUTE
from verticalsizer.model.allocation import PodAllocation
from verticalsizer.model.recommendation import SizeBounds
from verticalsizer.model.timing import Timing
from verticalsizer.model.workload import Workload, WorkloadKey
from verticalsizer.reasons import Cause, Reason
from verticalsizer.recommender.dead_band import is_within_dead_band
from verticalsizer.recommender.qos_class import preserve_qos

_STARTING = Cause(Reason.STARTING, "it has the CPU for its start until it is ready")


def boosted_cpu(bounds: SizeBounds, target: Sizes) -> dict[str, int]:
    """Return the CPU request for a start, for each container that needs clearly more for that than its target."""
    boosts = {}
    for request, allowed in bounds.ranges.items():
        if allowed.startup_boost:
            highs = [bounds.ranges[slot].high for slot in (request, request.limit) if slot in bounds.ranges]
            amount = min([round_up(allowed.startup_boost, allowed.unit), *filter(None, highs)])
            if amount > target[request] and not is_within_dead_band(target[request], amount):
                boosts[request.container] = amount
    return boosts


def boost_starting_pods(
    allocations: Mapping[str, PodAllocation],
    workloads: Mapping[WorkloadKey, Workload],
    ledger: Ledger,
    snapshot: Snapshot,
    timing: Timing,
) -> tuple[dict[str, PodAllocation], Cost]:
    """Return the new allocations of the pods that get a boost, and the capacity that those boosts take."""
    starting: dict[Demand, tuple[PodAllocation, Sizes]] = {}
    for allocation in (each for each in allocations.values() if _is_starting(each.pod, timing, has_heavy_start=True)):
        workload = workloads[allocation.workload]
        if (wanted := _sizes_while_starting(allocation, workload, timing)) != allocation.sizes:
            starting[demand_on_spare(workload, allocation, snapshot)] = allocation, wanted
    if not starting:
        return {}, {}

    share = share_of_spare(starting, ledger, snapshot)
    share.grow({d: within_limit_ranges(d.bounds, d.target, wanted, snapshot) for d, (_, wanted) in starting.items()})
    boosted = {}
    for demand, (allocation, _) in starting.items():
        if (sizes := preserve_qos(share.sizes[demand], demand.bounds, snapshot)) != allocation.sizes:
            boosted[allocation.pod.name] = allocation.held_at(sizes, _STARTING)
    return boosted, weighted_sum((1, ledger.headroom), (-1, share.ledger.headroom))


def _sizes_while_starting(allocation: PodAllocation, workload: Workload, timing: Timing) -> Sizes:
    """With no earlier start to go by, a starting pod keeps the CPU that it was created with."""
    pod, boosts = allocation.pod, boosted_cpu(allocation.bounds, allocation.set_sizes)
    if allocation.cause or not _is_starting(pod, timing, has_heavy_start=bool(boosts)) or workload.is_batch:
        return allocation.sizes
    floors = {slot: pod.sizes.get(slot, 0) for slot in allocation.bounds.ranges if slot.resource is Resource.CPU}
    requests = {Slot(name, Side.REQUEST, Resource.CPU): cpu for name, cpu in boosts.items()}
    return max_sizes([allocation.sizes, floors, requests])


def _is_starting(pod: Pod, timing: Timing, *, has_heavy_start: bool) -> bool:
    """A pod with no readiness probe is ready at once, so one with a heavy start gets up to a minute more."""
    if pod.ready_since is not None and not (
        has_heavy_start and timing.now - pod.ready_since < min(timing.interval, MINUTE)
    ):
        return False
    started = max([pod.created, *(state.started for state in pod.states.values())])
    return not pod.unschedulable and timing.now - started <= MAX_STARTUP_TIME
