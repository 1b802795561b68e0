"""Chooses the nodes whose load a plan needs. Reading a node lists its pods, so a settled namespace asks for none."""

from collections.abc import Iterable

from verticalsizer.api.status_stored import StoredState
from verticalsizer.guards.registry import nodes_needed_by_guards
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.sizes import Side, Sizes
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.workload import Workload


def nodes_to_read(workloads: Iterable[Workload], snapshot: Snapshot) -> set[str]:
    unschedulable = (
        pod for pod in (*snapshot.pods, *snapshot.pending_elsewhere) if pod.unschedulable and pod.is_active
    )
    pending = {pod.placement for pod in unschedulable}
    wanted_by_pending = {node.name for placement in pending for node in snapshot.allowed_by(placement).nodes}
    names: set[str] = set()
    for workload in (each for each in workloads if each.spec.resizes):
        names |= nodes_needed_by_guards(workload, snapshot)
        stored = workload.stored
        target = {} if workload.is_per_node else stored.target  # A DaemonSet's target is only the busiest node's.
        for pod in workload.pods:
            if not (node := snapshot.nodes.get(pod.node or "")):
                continue
            will_grow = workload.spec.fill_node or pod.resize or _requests_more(target, pod.sizes)
            may_give_way = node.name in wanted_by_pending and _requests_more(pod.sizes, _template(stored))
            if will_grow or may_give_way:
                names.add(node.name)
            if workload.spec.may_disrupt and _is_off_target(pod, stored):
                names.update(snapshot.nodes_for_replacement(pod))
    return names & snapshot.nodes.keys()


def _template(stored: StoredState) -> Sizes:
    return {slot: amount for sizes in stored.template.values() for slot, amount in sizes.items()}


def _requests_more(sizes: Sizes, than: Sizes) -> bool:
    return sizes != than and any(n > than.get(slot, 0) and slot.side is Side.REQUEST for slot, n in sizes.items())


def _is_off_target(pod: Pod, stored: StoredState) -> bool:
    return {slot: amount for slot, amount in pod.sizes.items() if slot.container in stored.containers} != stored.target
