"""Keeps count of what the pods of all namespaces request on each node, and of the pods that wait for a node."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from verticalsizer.kube.node import NodeLoad
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.pod_totals import pod_total
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.sizes import Dimension, Side, max_sizes
from verticalsizer.kube.snapshot import Snapshot

Amounts = Mapping[Resource, int]
_REQUESTS = {resource: Dimension(Side.REQUEST, resource) for resource in Resource}


class NodeLoads:
    """An install that is limited to some namespaces sees only the pods in those namespaces."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._on_node: dict[str, Counter[Resource]] = defaultdict(Counter)
        self._of_namespace: dict[tuple[str, str], Counter[Resource]] = defaultdict(Counter)  # By namespace and node.
        self._waiting: dict[str, tuple[str, Pod]] = {}  # With their namespaces, by uid.
        self._surplus: dict[str, Mapping[str, Amounts]] = {}  # What `fillNode` added, by namespace and node.

    def note_pod(self, namespace: str, before: Pod | None, after: Pod | None) -> None:
        """Count a pod's change. `before` is None for a new pod, and `after` for one that is gone."""
        with self._lock:
            if before:
                self._waiting.pop(before.uid, None)
                self._count(namespace, before, -1)
            if after:
                self._count(namespace, after, 1)
                if after.is_active and after.unschedulable:
                    self._waiting[after.uid] = (namespace, after)

    def note_surplus(self, namespace: str, surplus: Mapping[str, Amounts]) -> None:
        """Record what `fillNode` has added to the requests of this namespace on each node."""
        with self._lock:
            self._surplus.pop(namespace, None)
            if surplus:
                self._surplus[namespace] = surplus

    def waiting(self) -> list[tuple[str, Pod]]:
        """Return the unschedulable pods, each with its namespace."""
        with self._lock:
            return list(self._waiting.values())

    def requests_on(self, node: str) -> Amounts:
        with self._lock:
            return dict(self._on_node.get(node, {}))

    def with_loads(self, snapshot: Snapshot, choose_nodes: Callable[[Snapshot], Iterable[str]]) -> Snapshot:
        """Return the snapshot with the pending pods of other namespaces, and the loads of the chosen nodes.

        The pending pods are added first, so that `choose_nodes` can take them into account.
        """
        own = snapshot.namespace
        snapshot = replace(snapshot, pending_elsewhere=tuple(pod for space, pod in self.waiting() if space != own))
        nodes, loads = choose_nodes(snapshot), {}
        with self._lock:
            others = [surplus for namespace, surplus in self._surplus.items() if namespace != own]
            for node in nodes:
                requests = self._on_node.get(node, Counter()) - self._of_namespace.get((own, node), Counter())
                loads[node] = NodeLoad(requests, sum((Counter(each.get(node, {})) for each in others), Counter()))
        return replace(snapshot, node_loads=loads)

    def _count(self, namespace: str, pod: Pod, sign: int) -> None:
        if not pod.node or pod.finished:
            return
        is_infeasible = pod.resize and pod.resize.reason == "Infeasible"
        sizes = max_sizes([{} if is_infeasible else pod.sizes, pod.reported, pod.allocated])
        on_node, of_namespace = self._on_node[pod.node], self._of_namespace[namespace, pod.node]
        for resource, dimension in _REQUESTS.items():
            amount = sign * pod_total(pod, sizes, dimension)
            on_node[resource] += amount
            of_namespace[resource] += amount
        # Nodes and namespaces come and go, so an entry that has fallen to zero is dropped.
        if not any(on_node.values()):
            del self._on_node[pod.node]
        if not any(of_namespace.values()):
            del self._of_namespace[namespace, pod.node]
