"""Picks the node whose free capacity limits a new pod's growth.

This matters for a pod whose growth could not be undone later: one that would preempt other pods, or a Guaranteed one.
"""

from dataclasses import replace
from itertools import islice

from verticalsizer.kube.node_capacity import node_quotas
from verticalsizer.kube.pod import Pod, QosClass
from verticalsizer.kube.qos import qos_class
from verticalsizer.kube.resource_quota import Ledger, cost
from verticalsizer.kube.snapshot import Snapshot

_MAX_NODES = 20  # Among more nodes than this, we assume that one has enough free capacity.


def nodes_to_check(pod: Pod, qos: QosClass | None, snapshot: Snapshot) -> list[str]:
    """Return the nodes that this pod could run on, or an empty list if its size needs no check of node capacity."""
    if pod.node:
        return [pod.node] if pod.node in snapshot.nodes else []
    if not (pod.preempts and pod.priority > 0) and (qos or qos_class(pod, pod.sizes)) is not QosClass.GUARANTEED:
        return []
    allowed = (node.name for node in snapshot.nodes.values() if pod.placement.allows_now(node))
    nodes = list(islice(allowed, _MAX_NODES + 1))
    return nodes if len(nodes) <= _MAX_NODES else []


def pick_node(pod: Pod, ledger: Ledger, snapshot: Snapshot) -> Pod:
    """Return the pod assigned to the node with the most free capacity, of those that fit its template's size.

    The pod is returned unchanged if it already names a node. The same goes if no node fits it, because then a node has
    to be added or cleared whatever size we choose.
    """

    def share_free(node: str) -> int:
        return min(
            max(ledger.headroom[line], 0) * 1000 // max_headroom[line.key] for line in node_quotas(node, snapshot)
        )

    lines = [line for node in snapshot.node_loads for line in node_quotas(node, snapshot)]
    max_headroom = {
        line.key: max(1, *(ledger.headroom[each] for each in lines if each.key == line.key)) for line in lines
    }
    fitting = [
        n for n in snapshot.node_loads if ledger.pods_that_fit(cost(node_quotas(n, snapshot), pod, pod.sizes), 1)
    ]
    return pod if pod.node or not fitting else replace(pod, node=max(fitting, key=share_free))
