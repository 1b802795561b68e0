"""Finds the resize that takes each pod towards its size now, in a form that the API server will accept."""

from collections.abc import Sequence
from typing import NamedTuple

from verticalsizer.kube.node_capacity import check_node_size
from verticalsizer.kube.pod import Pod, QosClass
from verticalsizer.kube.qos import qos_class
from verticalsizer.kube.quantity import RESOURCES, Resource
from verticalsizer.kube.resize_rules import check_added_defaults, check_headroom, check_resize, forbidden_limit_changes
from verticalsizer.kube.resize_status import RESIZING, why_not_applied
from verticalsizer.kube.resource_quota import Ledger, resize_cost, weighted_sum
from verticalsizer.kube.sizes import Sizes, capped_at
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.allocation import PodAllocation
from verticalsizer.model.recommendation import Recommendation
from verticalsizer.reasons import Cause, Reason

_Growing = tuple[Resource, ...]
# If quota does not allow all of the growth yet, we send the largest of these parts that it does allow.
_PARTS_OF_GROWTH: tuple[_Growing, ...] = (RESOURCES, (Resource.MEMORY,), (Resource.CPU,), ())
_NO_NODE_YET = Cause(Reason.POD_PENDING, "it has no node yet, and growing could keep it from finding one")


class NextResize(NamedTuple):
    sizes: Sizes | None  # What to send now.
    cause: Cause | None  # Why the pod does not run at its size yet.


def next_resizes(
    allocations: Sequence[PodAllocation],
    recommendation: Recommendation,
    current: Sizes,
    ledger: Ledger,
    snapshot: Snapshot,
) -> list[NextResize]:
    """Return the next resize for each pod of one pod set, without the changes that would restart a container.

    Replicas grow together or wait together, so that the first ones do not end up larger than the rest. `current` is
    the size from which the set grows.
    """
    ends = [(each.pod, _possible_in_place(each.pod, each.sizes, snapshot)) for each in allocations]
    if all(sizes == pod.sizes for pod, sizes in ends):
        return [NextResize(None, why_not_applied(pod)) for pod, _ in ends]
    start, quotas = recommendation.bounds.starting_point(recommendation.target, current), ledger.quotas
    lacks: dict[_Growing, Cause | None] = {}

    def lack_of_quota(growing: _Growing) -> Cause | None:
        if quotas and growing not in lacks:
            costs = [(1, resize_cost(quotas, pod, _part(growing, pod, sizes, start))) for pod, sizes in ends]
            lacks[growing] = check_headroom(weighted_sum(*costs), ledger)
        return lacks.get(growing)

    remaining, result = ledger, []
    for pod, sizes in ends:
        if sizes == pod.sizes:
            result.append(NextResize(None, why_not_applied(pod)))
            continue
        parts = (_part(growing, pod, sizes, start) for growing in _PARTS_OF_GROWTH if not lack_of_quota(growing))
        part = next((each for each in parts if each != pod.sizes and not _check(pod, each, remaining, snapshot)), None)
        cause = RESIZING if part == sizes else _check(pod, sizes, remaining, snapshot) or lack_of_quota(RESOURCES)
        result.append(NextResize(part, cause))
        if len(result) < len(ends):
            remaining = remaining.minus(resize_cost(quotas, pod, part or pod.sizes))
    return result


def _possible_in_place(pod: Pod, sizes: Sizes, snapshot: Snapshot) -> Sizes:
    """Leave out the changes that would restart a container, and those that Kubernetes 1.33 refuses."""
    if sizes == pod.sizes:
        return sizes
    if pod.node is not None:
        may_restart = any(container.restarts_on for container in pod.containers)
        sizes = {**pod.sizes, **{slot: n for slot, n in sizes.items() if not (may_restart and pod.restarts_on(slot))}}
    # On 1.33 a memory limit cannot go back down, and neither can a request that has to equal it.
    kept = [slot for slot in forbidden_limit_changes(pod, sizes, snapshot) if slot in pod.sizes]
    if kept and qos_class(pod, pod.sizes) is QosClass.GUARANTEED:
        kept += [slot.request for slot in kept]
    return {**sizes, **{slot: pod.sizes[slot] for slot in kept}}


def _part(growing: _Growing, pod: Pod, sizes: Sizes, start: Sizes) -> Sizes:
    """Return all of the shrinks, and the growth of only these resources.

    A quota or a LimitRange may require a value that the pod lacks in any resize, so that is added at its lowest.
    """
    if growing == RESOURCES:
        return sizes
    shrunk = capped_at(sizes, {**start, **pod.sizes})
    return {slot: sizes[slot] if slot.resource in growing else shrunk[slot] for slot in sizes}


def _check(pod: Pod, sizes: Sizes, ledger: Ledger, snapshot: Snapshot) -> Cause | None:
    """Return why this resize must not be sent."""
    if pod.node is None and any(amount > pod.sizes.get(slot, 0) for slot, amount in sizes.items()):
        return _NO_NODE_YET
    return (
        check_node_size(pod, sizes, snapshot)
        or check_added_defaults(pod, sizes, snapshot)
        or check_resize(pod, sizes, snapshot, ledger)
    )
