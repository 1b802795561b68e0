"""Computes the headroom on the nodes whose load is in the snapshot.

A node limits the sum of its pods' requests just as a ResourceQuota does, so each node is modelled as quota lines.
"""

from collections.abc import Iterable
from itertools import chain

from verticalsizer.kube.node import Node
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.pod_totals import pod_total
from verticalsizer.kube.quantity import RESOURCES, Resource
from verticalsizer.kube.resource_quota import Cost, Ledger, Quota, charge, cost
from verticalsizer.kube.sizes import REQUESTS, Sizes
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.reasons import Cause, Reason


def node_quotas(node: str | None, snapshot: Snapshot) -> tuple[Quota, ...]:
    """Return a quota line for each resource of the node, or none if the snapshot does not have the node's load."""
    return snapshot.node_lines.get(node, ()) if node else ()


def node_ledger(pods: Iterable[Pod], snapshot: Snapshot) -> Ledger:
    """Return the headroom that is left on each node once these pods are counted."""
    if not (lines := snapshot.node_lines):
        return Ledger({})
    charges = (charge(node_quotas(pod.node, snapshot), pod, pod.sizes) for pod in pods if not pod.finished)
    return Ledger.from_charges(chain.from_iterable(lines.values()), charges)


def placement_costs(pod: Pod, sizes: Sizes, snapshot: Snapshot) -> list[Cost]:
    """Return what the pod would cost at these sizes on each node that it may be scheduled to."""
    names = sorted(node.name for node in schedulable_nodes(pod, snapshot))
    return [cost(node_quotas(name, snapshot), pod, sizes) for name in names]


def schedulable_nodes(pod: Pod, snapshot: Snapshot) -> list[Node]:
    """Return the nodes that the pod may be scheduled to now, of those whose load is known."""
    if pod.node is None:
        nodes = snapshot.allowed_by(pod.placement).nodes
        return [node for node in nodes if node.name in snapshot.node_loads and pod.placement.tolerates_now(node)]
    return [snapshot.nodes[pod.node]] if is_schedulable_on(pod.node, pod, snapshot) else []


def is_schedulable_on(node: str, pod: Pod, snapshot: Snapshot) -> bool:
    return node in snapshot.node_loads and pod.node in (None, node) and pod.placement.allows_now(snapshot.nodes[node])


def share_that_fits(node: Node, resource: Resource, pod: Pod, sizes: Sizes) -> float:
    """Return how much of the pod's request the node could hold if it were empty, from 0 to 1."""
    wanted = pod_total(pod, sizes, REQUESTS[resource])
    return min(node.allocatable[resource] / wanted, 1) if wanted and resource in node.allocatable else 1


def check_node_size(pod: Pod, sizes: Sizes, snapshot: Snapshot) -> Cause | None:
    """Return a cause if these sizes are more than the pod's node has, even with no other pod on it."""
    if node := snapshot.nodes.get(pod.node or ""):
        for resource in RESOURCES:
            if share_that_fits(node, resource, pod, sizes) < 1:
                problem = f"node {node.name} has too little {resource}"
                return Cause(Reason.NODE_TOO_SMALL, problem, "Move the pod to a larger node")
    return None
