"""Reads from the API server directly: whole snapshots for the commands, and for the operator what no watch gives."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus

from verticalsizer.client.api import Api, ApiError
from verticalsizer.client.api_resources import (
    EVENTS,
    NODES,
    PODS,
    SNAPSHOT_RESOURCES,
    VERTICAL_SCALERS,
    ApiResource,
)
from verticalsizer.client.expiring_value import ExpiringValue
from verticalsizer.client.install_scope import Install
from verticalsizer.client.namespace_records import NamespaceRecords
from verticalsizer.client.node_loads import NodeLoads
from verticalsizer.client.records import parse_record
from verticalsizer.client.skip_unreadable import skip_unreadable
from verticalsizer.kube.autoscalers import active_vertical_scaler
from verticalsizer.kube.node import Node
from verticalsizer.kube.owner import CreateFailure
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.times import parse_time
from verticalsizer.kube.workload_kinds import Ref

LOWERS_MEMORY_LIMITS = (1, 34)  # The first version of Kubernetes in which a resize may lower a memory limit.
_EVENT_SLACK = 5  # The seconds by which the clock of an owner's controller may differ from ours.
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


def _parse_failure_event(event: Json) -> tuple[float, Ref, str]:
    about, last = event["involvedObject"], event.get("lastTimestamp") or event["metadata"]["creationTimestamp"]
    return parse_time(last), Ref(about["kind"], about["name"]), event.get("message", "")


def server_version(api: Api) -> tuple[int, int]:
    version = api.call("GET", "/version")
    return int(version["major"]), int(version["minor"].rstrip("+"))


class SnapshotReader:
    def __init__(
        self, api: Api, install: Install, max_age: float, on_forbidden: Callable[[str], None] | None = None
    ) -> None:
        """`max_age` is how many seconds the nodes, the VPAs and the server's version stay cached.

        If `on_forbidden` is given, a cluster-wide list that we may not read counts as empty, and `on_forbidden` is
        called with the name of the resource.
        """
        self._api, self._install, self._on_forbidden = api, install, on_forbidden
        self._nodes: ExpiringValue[Mapping[str, Node]] = ExpiringValue(max_age)
        self._vertical_scalers: ExpiringValue[Mapping[str, Mapping[Ref, str]]] = ExpiringValue(max_age)
        self._version: ExpiringValue[tuple[int, int]] = ExpiringValue(max_age)
        self._node_loads = NodeLoads()
        self._nodes_counted: set[str] = set()

    def snapshot(self, namespace: str) -> Snapshot:
        records = NamespaceRecords(namespace)
        for resource in SNAPSHOT_RESOURCES:
            for body in self._api.items(resource.path(namespace)):
                records.put(resource, body["metadata"]["name"], parse_record(resource, body))
        return self.with_unwatched(replace(records.snapshot(), nodes=self.nodes()))

    def with_unwatched(self, snapshot: Snapshot) -> Snapshot:
        """Add what no watch reports: VPAs, whose CRD may come and go, the server's version, and events."""
        return replace(
            snapshot,
            vertical_scalers=self.vertical_scalers().get(snapshot.namespace, {}),
            create_failures=self._create_failures(snapshot.namespace, snapshot.pods),
            lowers_memory_limits=self._version.get(lambda: server_version(self._api)) >= LOWERS_MEMORY_LIMITS,
        )

    def with_node_loads(self, snapshot: Snapshot, choose_nodes: Callable[[Snapshot], Iterable[str]]) -> Snapshot:
        """List the pods that wait for a node, and those on the chosen nodes. Each node is listed only once."""

        def counted(nodes: Iterable[str]) -> list[str]:
            for node in set(nodes := list(nodes)) - self._nodes_counted:
                for body in self._api.items(PODS.path(), fieldSelector=f"spec.nodeName={node},{_UNFINISHED}"):
                    self._node_loads.note_pod(body["metadata"]["namespace"], None, parse_record(PODS, body))
                self._nodes_counted.add(node)
            return nodes

        counted([""])
        return self._node_loads.with_loads(snapshot, lambda with_pending: counted(choose_nodes(with_pending)))

    def nodes(self) -> Mapping[str, Node]:
        return self._nodes.get(
            lambda: {node.name: node for node in skip_unreadable(Node.parse, self._cluster_wide(NODES))}
        )

    def vertical_scalers(self, *, fresh: bool = False) -> Mapping[str, Mapping[Ref, str]]:
        """Return the names of the active VerticalPodAutoscalers, by namespace and target workload."""
        return self._vertical_scalers.get(self._read_vertical_scalers, fresh=fresh)

    def _create_failures(self, namespace: str, pods: Iterable[Pod]) -> dict[Ref, list[CreateFailure]]:
        """Return the FailedCreate events of owners whose pod the webhook has just seen refused, latest first."""
        now = time.time()
        refused = {pod.controller: pod.refused_at or 0 for pod in pods if pod.controller and pod.follows_a_refusal(now)}
        if not refused:
            return {}
        failures: dict[Ref, list[CreateFailure]] = defaultdict(list)
        with suppress(ApiError):  # The events only explain a refusal, so we can do without them.
            events = self._api.items(EVENTS.path(namespace), fieldSelector="reason=FailedCreate")
            for at, owner, message in sorted(skip_unreadable(_parse_failure_event, events), reverse=True):
                if owner in refused and at >= refused[owner] - _EVENT_SLACK:
                    failures[owner].append(CreateFailure.parse(message))
        return failures

    def _read_vertical_scalers(self) -> Mapping[str, Mapping[Ref, str]]:
        by_namespace: dict[str, dict[Ref, str]] = {}
        for body in self._cluster_wide(VERTICAL_SCALERS):
            for active in skip_unreadable(active_vertical_scaler, [body]):
                by_namespace.setdefault(body["metadata"]["namespace"], {}).update(active)
        return by_namespace

    def _cluster_wide(self, resource: ApiResource) -> Iterator[Json]:
        try:
            yield from self._api.items(NODES.path()) if resource == NODES else self._install.items(self._api, resource)
        except ApiError as error:
            if error.status == HTTPStatus.FORBIDDEN and self._on_forbidden:
                self._on_forbidden(resource.plural)
            elif error.status != HTTPStatus.NOT_FOUND:  # Most clusters have no VerticalPodAutoscaler CRD.
                raise
