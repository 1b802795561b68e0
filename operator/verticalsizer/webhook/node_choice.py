"""Finds a node for a new pod whose growth could not be undone: it would preempt others, or it is Guaranteed."""

from dataclasses import replace

from verticalsizer.kube.node_capacity import node_quotas
from verticalsizer.kube.pod import Pod, QosClass
from verticalsizer.kube.qos import qos_class
from verticalsizer.kube.resource_quota import Ledger, cost
from verticalsizer.kube.snapshot import Snapshot


def nodes_to_check(pod: Pod, qos: QosClass | None, snapshot: Snapshot) -> list[str]:
    if pod.node:
        return [pod.node] if pod.node in snapshot.nodes else []
    if not (pod.preempts and pod.priority > 0) and (qos or qos_class(pod, pod.sizes)) is not QosClass.GUARANTEED:
        return []
    return [node.name for node in snapshot.nodes.values() if pod.placement.allows_now(node)]


def pick_node(pod: Pod, ledger: Ledger, snapshot: Snapshot) -> Pod:
    """On the roomiest node that holds it at its template's size. With none, one must be added or cleared anyway."""

    def share_free(node: str) -> int:
        return min(max(ledger.headroom[line], 0) * 1000 // most[line.key] for line in node_quotas(node, snapshot))

    lines = [line for node in snapshot.node_loads for line in node_quotas(node, snapshot)]
    most = {line.key: max(1, *(ledger.headroom[each] for each in lines if each.key == line.key)) for line in lines}
    fitting = [
        n for n in snapshot.node_loads if ledger.pods_that_fit(cost(node_quotas(n, snapshot), pod, pod.sizes), 1)
    ]
    return pod if pod.node or not fitting else replace(pod, node=max(fitting, key=share_free))
