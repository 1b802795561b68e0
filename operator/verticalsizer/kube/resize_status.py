"""What the kubelet has made of the last resize of a pod."""

from verticalsizer.kube.pod import Pod
from verticalsizer.kube.quantity import BYTE, Resource, round_up
from verticalsizer.kube.sizes import Slot, changed_values
from verticalsizer.reasons import Cause, Reason

RESIZING = Cause(Reason.RESIZING, "the kubelet has not reported the new size yet")
_KUBELET_REASONS = {
    "Deferred": Reason.RESIZE_DEFERRED,
    "Infeasible": Reason.RESIZE_INFEASIBLE,
    "Error": Reason.RESIZE_ERROR,
}


def why_not_applied(pod: Pod) -> Cause | None:
    """Return why the pod does not run at the size in its spec, or None if it does."""
    if pod.resize and pod.resize.reason in _KUBELET_REASONS:
        return Cause(_KUBELET_REASONS[pod.resize.reason], f"the kubelet says: {pod.resize.message}")
    if pod.phase == "Pending":
        return Cause(Reason.POD_PENDING, "it has not started yet")
    if pod.resize or pod.reported == pod.sizes:
        return RESIZING if pod.resize else None
    long_running = {container.name for container in pod.long_running}
    # The kubelet rounds a fraction of a byte up, and does not report a value of zero.
    is_behind = any(
        slot.container in long_running
        and pod.reported.get(slot, 0) not in (amount, round_up(amount, BYTE if slot.resource is Resource.MEMORY else 1))
        for slot, amount in pod.sizes.items()
    )
    return RESIZING if is_behind else None


def unapplied_values(pod: Pod) -> dict[Slot, int]:
    """Return the values in the pod's spec that differ from what the kubelet reports."""
    return {slot: amount for slot, amount in changed_values(pod.reported, pod.sizes).items() if slot in pod.reported}


def is_resize_stuck(pod: Pod, overdue_before: float) -> bool:
    """Whether the kubelet will not make the pod's resize: it is infeasible, or has been failing since that time."""
    if not pod.resize or pod.resize.reason not in _KUBELET_REASONS:
        return False
    authors = [pod.changed.get(slot) for slot in unapplied_values(pod)]
    if pod.resize.reason == "Deferred" and authors and all(change and not change.by_us for change in authors):
        return False  # Someone else's resize is waiting for room on the node, and we must not withdraw it.
    return pod.resize.reason == "Infeasible" or pod.resize.since <= overdue_before
