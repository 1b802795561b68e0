"""Checks, before an eviction, that the replacement pod would be created, be scheduled, and be an improvement."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from verticalsizer.kube.node import Node, Placement, roomiest
from verticalsizer.kube.node_capacity import is_schedulable_on, node_ledger, node_quotas, schedulable_nodes
from verticalsizer.kube.pod import Pod, QosClass
from verticalsizer.kube.pod_template import next_pod
from verticalsizer.kube.qos import qos_class
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.resource_quota import Ledger, charge, cost, weighted_sum
from verticalsizer.kube.sizes import Side, Sizes
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.recommendation import Recommendation
from verticalsizer.model.workload import Workload
from verticalsizer.new_pod_sizing.namespace_sizers import NamespaceSizers
from verticalsizer.new_pod_sizing.quota_fit import admission_cost
from verticalsizer.new_pod_sizing.size_new_pod import size_new_pod
from verticalsizer.reasons import Cause, Reason
from verticalsizer.recommender.dead_band import is_within_dead_band

NO_WEBHOOK = Cause(Reason.WEBHOOK_NOT_SERVING, "the webhook is not serving, so a new pod would be no different")
_TARGET_NOT_STORED = Cause(Reason.RECREATING, "its target has to be published first")


@dataclass(frozen=True)
class ReplacementCheck:
    """One serves a whole plan, so that the pods on all nodes are added up only once."""

    ledger: Ledger
    sizers: NamespaceSizers
    snapshot: Snapshot
    _roomiest: dict[Placement, list[Node]] = field(default_factory=dict)

    def why_not(self, pod: Pod, workload: Workload, target: Recommendation) -> Cause | None:
        """Return why this pod must not be evicted. The replacement's size comes from the webhook's own function."""
        snapshot = self.snapshot
        if not snapshot.webhook_serving:
            return NO_WEBHOOK
        if any(workload.stored.target.get(slot) != target.target[slot] for slot in target.bounds.ranges):
            return _TARGET_NOT_STORED
        owner = snapshot.owner_of(pod)
        assert owner
        new = next_pod(owner, pod, snapshot, workload.stored.template)
        node = self._node_without(pod, new.node)
        with_old_pod = Ledger(
            {**self.ledger.headroom, **Ledger.from_status(snapshot.pod_counts).headroom, **node.headroom}
        )
        without_old_pod = with_old_pod.minus(weighted_sum((-1, charge(snapshot.quotas, pod, pod.sizes))))

        # A ReplicaSet tries at once, while quota still counts the old pod, and again when that is gone.
        for headroom in (with_old_pod, without_old_pod) if owner.ref.traits.replaces_at_once else (without_old_pod,):
            sizes = size_new_pod(self.sizers, snapshot, new, workload.ref, headroom)
            if sizes is None:
                return _TARGET_NOT_STORED
            if not (full := headroom.exceeded_by(admission_cost(new, sizes, snapshot))):
                break
        assert sizes is not None

        if full or not _is_improvement(pod, new, sizes, target):
            full = full or headroom.exceeded_by(admission_cost(new, target.target, snapshot))
            if not full:
                return _would_not_fit("its template or a LimitRange rules out")
            kind = "" if full[0] in node.headroom else "ResourceQuota "
            return _would_not_fit(f"{kind}{full[0].name} has no room for")

        # If the pod is tied to its node in ways that we do not model, we know only that its present node is allowed.
        placed = replace(new, node=pod.node) if pod.placement.has_other_constraints else new
        return None if self._finds_a_node(placed, sizes, pod) else _would_not_fit("no node has room for")

    def _finds_a_node(self, new: Pod, sizes: Sizes, old: Pod) -> bool:
        def fits_on(node: str | None) -> bool:
            if node is None or not is_schedulable_on(node, new, self.snapshot):
                return False
            return not self._node_without(old, node).exceeded_by(cost(node_quotas(node, self.snapshot), new, sizes))

        if new.node is not None:
            return fits_on(new.node)
        return fits_on(old.node) or any(fits_on(node.name) for node in self._roomiest_for(new))

    def _roomiest_for(self, pod: Pod) -> list[Node]:
        def room_on(node: Node) -> dict[Resource, int]:
            lines = node_quotas(node.name, self.snapshot)
            return {line.dimension.resource: self._nodes.headroom[line] for line in lines}

        if pod.placement not in self._roomiest:
            self._roomiest[pod.placement] = roomiest(schedulable_nodes(pod, self.snapshot), room_on)
        return self._roomiest[pod.placement]

    def _node_without(self, old: Pod, node: str | None) -> Ledger:
        """Return the headroom of one node once the old pod is gone."""
        lines = node_quotas(node, self.snapshot)
        freed = charge(lines, old, old.sizes) if node == old.node else {}
        return Ledger({line: self._nodes.headroom[line] + freed.get(line, 0) for line in lines})

    @cached_property
    def _nodes(self) -> Ledger:
        return node_ledger(self.snapshot.pods, self.snapshot)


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
