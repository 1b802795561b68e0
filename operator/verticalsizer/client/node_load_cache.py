"""Caches what the pods of all namespaces request on each node, and which pods are waiting for a node."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from verticalsizer.client.api import Api
from verticalsizer.client.api_resources import PODS
from verticalsizer.client.expiring_value import ExpiringValue
from verticalsizer.client.install_scope import Install
from verticalsizer.client.skip_unreadable import skip_unreadable
from verticalsizer.kube.node import NodeLoad
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.pod_totals import pod_total
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.sizes import Dimension, Side, max_sizes
from verticalsizer.kube.snapshot import Snapshot

Amounts = Mapping[Resource, int]
_Load = Mapping[str, tuple[str, Amounts]]  # The namespace and requests of each pod on a node, by pod UID.
_ADMISSION_MAX_AGE = 0.2  # Seconds. This lets a burst of new pods share one read of a node.
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


class NodeLoadCache:
    """Reads the pods of a node when its load is needed, and keeps the result for up to `max_age` seconds."""

    def __init__(self, api: Api, install: Install, max_age: float) -> None:
        """An install that is limited to some namespaces sees only the pods in those namespaces."""
        self._api, self._install, self._max_age = api, install, max_age
        self.reads_per_node = len(install.scopes)
        self._waiting: ExpiringValue[list[tuple[str, Pod]]] = ExpiringValue(max_age)
        self._waiting_uids: set[str] = set()
        self._loads: dict[str, ExpiringValue[_Load]] = {}
        self._current_loads: dict[str, ExpiringValue[_Load]] = {}
        self._surplus: dict[str, Mapping[str, Amounts]] = {}  # What `fillNode` added, by namespace and node.

    def waiting(self) -> list[Pod]:
        """Return the unschedulable pods of all namespaces."""
        return [pod for _, pod in self._waiting.get(self._read_waiting)]

    def forget_loads(self) -> None:
        """Drop all cached loads, so that nodes which have left the cluster take no memory."""
        self._loads, self._current_loads = {}, {}

    def with_loads(
        self, snapshot: Snapshot, choose_nodes: Callable[[Snapshot], Iterable[str]], *, fresh: bool
    ) -> Snapshot:
        """Return the snapshot with the pending pods of other namespaces, and the loads of the chosen nodes.

        The pending pods are added first, so that `choose_nodes` can take them into account.
        """
        pending = self._waiting.get(self._read_waiting, fresh=fresh)
        snapshot = replace(
            snapshot, pending_elsewhere=tuple(pod for space, pod in pending if space != snapshot.namespace)
        )

        loads = {node: self._load(node, fresh) for node in choose_nodes(snapshot)}
        others = [surplus for namespace, surplus in list(self._surplus.items()) if namespace != snapshot.namespace]
        node_loads = {
            node: NodeLoad(
                _total(requests for namespace, requests in load.values() if namespace != snapshot.namespace),
                _total(surplus.get(node, {}) for surplus in others),
            )
            for node, load in loads.items()
        }

        # A pod that was pending in the cached list may have been scheduled since.
        placed = {uid for load in loads.values() for uid in load}
        waiting = tuple(pod for pod in snapshot.pending_elsewhere if pod.uid not in placed)
        return replace(snapshot, node_loads=node_loads, pending_elsewhere=waiting)

    def load_of(self, node: str) -> NodeLoad:
        """Return the node's current load for the webhook, counting the pods of every namespace.

        It reports no `fillNode` surplus, because a pod that is being admitted cannot wait for that to be given up.
        """
        load = self._current_loads.setdefault(node, ExpiringValue(_ADMISSION_MAX_AGE)).get(
            lambda: self._read_load(node)
        )
        return NodeLoad(_total(requests for _, requests in load.values()), {})

    def note_resize(self, node: str | None) -> None:
        """Drop the cached load of a node on which we have resized a pod."""
        self._loads.pop(node or "", None)

    def note_surplus(self, namespace: str, surplus: Mapping[str, Amounts]) -> None:
        """Record what `fillNode` has added to the requests of this namespace on each node."""
        if surplus:
            self._surplus[namespace] = surplus
        else:
            self._surplus.pop(namespace, None)

    def _load(self, node: str, fresh: bool) -> _Load:
        return self._loads.setdefault(node, ExpiringValue(self._max_age)).get(
            lambda: self._read_load(node), fresh=fresh
        )

    def _pods_on(self, node: str) -> list[tuple[str, Pod]]:
        """List the unfinished pods on a node, each with its namespace. An empty name lists those with no node."""
        bodies = self._install.items(self._api, PODS, fieldSelector=f"spec.nodeName={node},{_UNFINISHED}")
        return list(skip_unreadable(lambda body: (body["metadata"]["namespace"], Pod.parse(body)), bodies))

    def _read_load(self, node: str) -> _Load:
        def requests(pod: Pod) -> Amounts:
            is_infeasible = pod.resize and pod.resize.reason == "Infeasible"
            sizes = max_sizes([{} if is_infeasible else pod.sizes, pod.reported, pod.allocated])
            return {resource: pod_total(pod, sizes, Dimension(Side.REQUEST, resource)) for resource in Resource}

        return {pod.uid: (namespace, requests(pod)) for namespace, pod in self._pods_on(node)}

    def _read_waiting(self) -> list[tuple[str, Pod]]:
        waiting = [(namespace, pod) for namespace, pod in self._pods_on("") if pod.is_active and pod.unschedulable]
        uids = {pod.uid for _, pod in waiting}
        if self._waiting_uids - uids:  # A pod has stopped waiting, so it may now be on any node.
            self._loads = {}
        self._waiting_uids = uids
        return waiting


def _total(all_amounts: Iterable[Amounts]) -> Amounts:
    total: Counter[Resource] = Counter()
    for amounts in all_amounts:
        total.update(amounts)
    return total
