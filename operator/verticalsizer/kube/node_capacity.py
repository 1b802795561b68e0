"""Computes the headroom on the nodes whose load is in the snapshot.

A node limits the sum of its pods' requests just as a ResourceQuota does, so each node is modelled as quota lines.
"""

from collections.abc import Iterable

from verticalsizer.kube.node import Node
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.pod_totals import pod_total
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.resource_quota import Cost, Ledger, Quota, charge, cost, weighted_sum
from verticalsizer.kube.sizes import Dimension, Side, Sizes
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.reasons import Cause, Reason


def node_quotas(node: str | None, snapshot: Snapshot) -> list[Quota]:
    """Return a quota line for each resource of the node, or none if the snapshot does not have the node's load.

    The line's hard limit is the node's allocatable amount, less what other namespaces request there. Their `fillNode`
    surplus is not subtracted, because they give it up when it is needed.
    """
    if node is None or node not in snapshot.node_loads:
        return []
    requests, surplus = snapshot.node_loads[node]
    return [
        Quota(
            f"node {node}",
            str(Dimension(Side.REQUEST, resource)),
            allocatable - requests.get(resource, 0) + surplus.get(resource, 0),
        )
        for resource, allocatable in snapshot.nodes[node].allocatable.items()
    ]


def node_ledger(pods: Iterable[Pod], snapshot: Snapshot) -> Ledger:
    """Return the headroom that is left on each node once these pods are counted."""
    lines = {node: node_quotas(node, snapshot) for node in snapshot.node_loads}
    used = [(1, charge(lines[pod.node], pod, pod.sizes)) for pod in pods if pod.node in lines and not pod.finished]
    return Ledger({line: line.hard for node in lines for line in lines[node]}).minus(weighted_sum(*used))


def placement_costs(pod: Pod, sizes: Sizes, snapshot: Snapshot) -> list[Cost]:
    """Return what the pod would cost at these sizes on each node that it may be scheduled to."""
    return [
        cost(node_quotas(node, snapshot), pod, sizes)
        for node in sorted(snapshot.node_loads)
        if pod.node in (None, node) and pod.placement.allows_now(snapshot.nodes[node])
    ]


def share_that_fits(node: Node, resource: Resource, pod: Pod, sizes: Sizes) -> float:
    """Return how much of the pod's request the node could hold if it were empty, from 0 to 1."""
    wanted = pod_total(pod, sizes, Dimension(Side.REQUEST, resource))
    return min(node.allocatable[resource] / wanted, 1) if wanted and resource in node.allocatable else 1


def check_node_size(pod: Pod, sizes: Sizes, snapshot: Snapshot) -> Cause | None:
    """Return a cause if these sizes are more than the pod's node has, even with no other pod on it."""
    if node := snapshot.nodes.get(pod.node or ""):
        for resource in Resource:
            if share_that_fits(node, resource, pod, sizes) < 1:
                problem = f"node {node.name} has too little {resource}"
                return Cause(Reason.NODE_TOO_SMALL, problem, "Move the pod to a larger node")
    return None
