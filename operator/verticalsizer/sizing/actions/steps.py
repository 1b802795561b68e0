"""The resize that takes each pod towards its size now, or why there is none."""

from collections.abc import Sequence
from dataclasses import dataclass

from verticalsizer.model.moment import Moment
from verticalsizer.model.pod import Pod, QosClass
from verticalsizer.model.quantity import BYTE, Resource, round_up
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizes import Sizes, changes, no_more_than
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.goals.pod_bounds import fits_on
from verticalsizer.sizing.rules.admission import refusal_of_cost, refusal_of_resize, too_tight_limits
from verticalsizer.sizing.rules.limit_range import with_defaults
from verticalsizer.sizing.rules.qos import qos_class
from verticalsizer.sizing.rules.quota import Ledger, combined, increase

_KUBELET_REASONS = {
    "Deferred": Reason.RESIZE_DEFERRED,
    "Infeasible": Reason.RESIZE_INFEASIBLE,
    "Error": Reason.RESIZE_ERROR,
}
Growing = tuple[Resource, ...]
_EVER_LESS_GROWTH: tuple[Growing, ...] = (tuple(Resource), (Resource.MEMORY,), (Resource.CPU,), ())
RESIZING = Cause(Reason.RESIZING, "the kubelet has not reported the new size yet")


@dataclass(frozen=True, slots=True)
class Step:
    sizes: Sizes | None  # to send now
    hold: Cause | None  # why the pod is not at its size


def next_steps(moves: Sequence[tuple[Pod, Sizes]], least: Sizes, ledger: Ledger, snapshot: Snapshot) -> list[Step]:
    """Replicas grow together or wait together, so that the first ones do not end up larger than the rest."""

    def lack_of_room(growing: Growing) -> Cause | None:
        extras = (increase(ledger.quotas, pod, _growing_only(growing, pod, sizes, least)) for pod, sizes in moves)
        return refusal_of_cost(combined(*((1, extra) for extra in extras)), ledger)

    affordable = [growing for growing in _EVER_LESS_GROWTH if not lack_of_room(growing)]
    waiting = lack_of_room(_EVER_LESS_GROWTH[0])
    steps = []
    for pod, sizes in moves:
        if sizes == pod.sizes:
            steps.append(Step(None, kubelet_hold(pod)))
            continue
        parts = (_growing_only(growing, pod, sizes, least) for growing in affordable)
        part = next((p for p in parts if p != pod.sizes and not _obstacle(pod, p, ledger, snapshot)), None)
        steps.append(Step(part, RESIZING if part == sizes else _obstacle(pod, sizes, ledger, snapshot) or waiting))
        ledger = ledger.after(increase(ledger.quotas, pod, part or pod.sizes))
    return steps


def kubelet_hold(pod: Pod) -> Cause | None:
    """Why the pod does not run at the size in its spec."""
    if pod.resize and pod.resize.reason in _KUBELET_REASONS:
        return Cause(_KUBELET_REASONS[pod.resize.reason], f"the kubelet says: {pod.resize.message}")
    if pod.phase == "Pending":
        return Cause(Reason.POD_PENDING, "it has not started yet")
    long_running = {container.name for container in pod.long_running}
    # The kubelet reports a fraction of a byte rounded up, and leaves out a zero.
    behind = any(
        slot.container in long_running
        and pod.reported.get(slot, 0) not in (amount, round_up(amount, BYTE if slot.resource is Resource.MEMORY else 1))
        for slot, amount in pod.sizes.items()
    )
    return RESIZING if pod.resize or behind else None


def is_stuck(pod: Pod, moment: Moment) -> bool:
    if not pod.resize or pod.resize.reason not in _KUBELET_REASONS:
        return False
    asked_by = [pod.changed.get(slot) for slot in changes(pod.reported, pod.sizes) if slot in pod.reported]
    if pod.resize.reason == "Deferred" and asked_by and all(change and not change.by_us for change in asked_by):
        return False  # someone else's raise waits for room, and is not ours to withdraw
    return pod.resize.reason == "Infeasible" or moment.has_waited(pod.resize.since)


def node_too_small(pod: Pod, sizes: Sizes, snapshot: Snapshot) -> Cause | None:
    if node := snapshot.nodes.get(pod.node or ""):
        for resource in Resource:
            if not fits_on(node, resource, pod, sizes):
                message = f"node {node.name} has too little {resource}. Move it to a larger one"
                return Cause(Reason.NODE_TOO_SMALL, message)
    return None


def restart_required(pod: Pod, before: Sizes, after: Sizes) -> Cause | None:
    for slot in changes(before, after):
        if pod.restarts_on(slot):
            return Cause(
                Reason.RESTART_REQUIRED,
                f"the resizePolicy of container {slot.container} would restart it for a {slot.resource} change",
            )
    return None


def without_restart(pod: Pod, sizes: Sizes) -> Sizes:
    """The part of a resize that restarts no container."""
    if pod.node is None:
        return sizes
    return {**pod.sizes, **{slot: amount for slot, amount in sizes.items() if not pod.restarts_on(slot)}}


def without_refused_limits(pod: Pod, sizes: Sizes, snapshot: Snapshot) -> Sizes:
    """On 1.33, growth is withdrawn but for its memory limit, and a request that has to equal that."""
    kept = [slot for slot in too_tight_limits(pod, sizes, snapshot) if slot in pod.sizes]
    if kept and qos_class(pod, pod.sizes) is QosClass.GUARANTEED:
        kept += [slot.request for slot in kept]
    return {**sizes, **{slot: pod.sizes[slot] for slot in kept}}


def unwanted_default(pod: Pod, sizes: Sizes, snapshot: Snapshot) -> Cause | None:
    """The server adds LimitRange defaults to any resize. A limit that nobody sized could kill its container."""
    for slot in changes(sizes, with_defaults(pod, sizes, snapshot.limit_rules)):
        name = next(r.name for r in snapshot.limit_rules if r.resource is slot.resource and r.defaults)
        return Cause(
            Reason.LIMIT_RANGE_CONFLICT,
            f"any resize would give container {slot.container} the default {slot.dimension} of LimitRange {name}, "
            "which is newer than the pod. Restart the workload",
        )
    return None


def _growing_only(growing: Growing, pod: Pod, sizes: Sizes, least: Sizes) -> Sizes:
    """A value that the pod lacks may be demanded of any resize, so it is added at its least."""
    shrunk = no_more_than(sizes, {**least, **pod.sizes})
    return {slot: sizes[slot] if slot.resource in growing else shrunk[slot] for slot in sizes}


def _obstacle(pod: Pod, sizes: Sizes, ledger: Ledger, snapshot: Snapshot) -> Cause | None:
    if pod.node is None and any(amount > pod.sizes.get(slot, 0) for slot, amount in sizes.items()):
        return Cause(Reason.POD_PENDING, "it has no node yet, and growing could keep it from finding one")
    return (
        node_too_small(pod, sizes, snapshot)
        or unwanted_default(pod, sizes, snapshot)
        or refusal_of_resize(pod, sizes, snapshot, ledger)
    )
