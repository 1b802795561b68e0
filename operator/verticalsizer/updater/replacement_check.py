"""Checks, before an eviction, that the replacement pod would be created, be scheduled, and be an improvement."""

from collections.abc import Sequence
from dataclasses import replace

from verticalsizer.api.sizer import Sizer
from verticalsizer.kube.node_capacity import node_ledger, placement_costs
from verticalsizer.kube.pod import Pod, QosClass
from verticalsizer.kube.pod_template import next_pod
from verticalsizer.kube.qos import qos_class
from verticalsizer.kube.resource_quota import Ledger, charge, weighted_sum
from verticalsizer.kube.sizes import Side, Sizes
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.recommendation import Recommendation
from verticalsizer.model.workload import Workload
from verticalsizer.new_pod_sizing.quota_fit import admission_cost
from verticalsizer.new_pod_sizing.size_new_pod import size_new_pod
from verticalsizer.reasons import Cause, Reason
from verticalsizer.recommender.dead_band import is_within_dead_band

NO_WEBHOOK = Cause(Reason.WEBHOOK_NOT_SERVING, "the webhook is not serving, so a new pod would be no different")
_TARGET_NOT_STORED = Cause(Reason.RECREATING, "its target has to be published first")


def check_replacement(
    pod: Pod, workload: Workload, target: Recommendation, ledger: Ledger, sizers: Sequence[Sizer], snapshot: Snapshot
) -> Cause | None:
    """Return why this pod must not be evicted. The replacement's size comes from the webhook's own function."""
    if not snapshot.webhook_serving:
        return NO_WEBHOOK
    if any(workload.stored.target.get(slot) != target.target[slot] for slot in target.bounds.ranges):
        return _TARGET_NOT_STORED
    owner = snapshot.owner_of(pod)
    assert owner
    new = next_pod(owner, pod, snapshot, workload.stored.template)
    nodes = node_ledger((other for other in snapshot.pods if other.uid != pod.uid), snapshot)
    with_old_pod = Ledger({**ledger.headroom, **Ledger.from_status(snapshot.pod_counts).headroom, **nodes.headroom})
    without_old_pod = with_old_pod.minus(weighted_sum((-1, charge(snapshot.quotas, pod, pod.sizes))))

    # A ReplicaSet tries at once, while quota still counts the old pod, and again when that is gone.
    for headroom in (with_old_pod, without_old_pod) if owner.ref.traits.replaces_at_once else (without_old_pod,):
        sizes = size_new_pod(sizers, snapshot, new, workload.ref, headroom)
        if sizes is None:
            return _TARGET_NOT_STORED
        if not (full := headroom.exceeded_by(admission_cost(new, sizes, snapshot))):
            break
    assert sizes is not None

    if full or not _is_improvement(pod, new, sizes, target):
        full = full or headroom.exceeded_by(admission_cost(new, target.target, snapshot))
        if not full:
            return _would_not_fit("its template or a LimitRange rules out")
        kind = "" if full[0] in nodes.headroom else "ResourceQuota "
        return _would_not_fit(f"{kind}{full[0].name} has no room for")

    # If the pod is tied to its node in ways that we do not model, we know only that its present node is allowed.
    placed = replace(new, node=pod.node) if pod.placement.has_other_constraints else new
    if not any(nodes.pods_that_fit(each, 1) for each in placement_costs(placed, sizes, snapshot)):
        return _would_not_fit("no node has room for")
    return None


def _would_not_fit(subject: str) -> Cause:
    return Cause(Reason.REPLACEMENT_WOULD_NOT_FIT, f"{subject} a replacement at the target")


def _is_improvement(old: Pod, new: Pod, sizes: Sizes, target: Recommendation) -> bool:
    """A replacement with the right class and the right set of limits will do, since a resize can finish it.

    If the old pod had both already, then its size was the problem, and the replacement must reach the target.
    """
    qos, wanted = target.bounds.qos, target.target
    if qos_class(new, sizes) is not qos:
        return False
    if qos is QosClass.BEST_EFFORT or qos_class(old, old.sizes) is not qos:
        return True
    if old.sizes.keys() != wanted.keys():
        return old.sizes.keys() != sizes.keys()
    requests = [slot for slot in target.bounds.ranges if slot.side is Side.REQUEST]
    return all(is_within_dead_band(min(sizes.get(slot, 0), wanted[slot]), wanted[slot]) for slot in requests)
