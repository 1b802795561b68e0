"""Reads a fresh snapshot of a namespace from the API server.

Snapshots are not built from watch events, because Kopf's watches miss objects that are deleted while they reconnect.
The events only trigger a reconcile.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from itertools import chain

from verticalsizer.api.sizer import Sizer
from verticalsizer.client.api import Api, ApiError
from verticalsizer.client.api_resources import (
    EVENTS,
    HORIZONTAL_SCALERS,
    LIMIT_RANGES,
    NODES,
    OWNERS,
    PODS,
    QUOTAS,
    REPORTS,
    SIZERS,
    VERTICAL_SCALERS,
    ApiResource,
)
from verticalsizer.client.expiring_value import ExpiringValue
from verticalsizer.client.install_scope import Install
from verticalsizer.client.skip_unreadable import skip_unreadable
from verticalsizer.kube.autoscalers import HorizontalScaler, active_vertical_scaler
from verticalsizer.kube.limit_range import LimitRule
from verticalsizer.kube.node import Node
from verticalsizer.kube.owner import CreateFailure, Owner
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.resource_quota import POD_COUNT_KEYS, Quota
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.times import parse_time
from verticalsizer.kube.workload_kinds import Ref

LOWERS_MEMORY_LIMITS = (1, 34)  # The first version of Kubernetes in which a resize may lower a memory limit.
_SHARED_BY_REPLICAS = ("pod-template-hash", "controller-revision-hash", "batch.kubernetes.io/controller-uid")
_EVENT_SLACK = 5  # The seconds by which the clock of an owner's controller may differ from ours.


def with_quotas(snapshot: Snapshot, bodies: Iterable[Json]) -> Snapshot:
    """Return the snapshot with its quota lines and scoped pod counts taken from these ResourceQuotas."""
    bodies = list(bodies)
    counts = skip_unreadable(partial(Quota.parse_lines, keys=POD_COUNT_KEYS), bodies)
    return replace(
        snapshot,
        quotas=tuple(chain.from_iterable(skip_unreadable(Quota.parse_lines, bodies))),
        pod_counts=tuple(line for line in chain.from_iterable(counts) if line.scopes),
    )


def _parse_failure_event(event: Json) -> tuple[float, Ref, str]:
    about, last = event["involvedObject"], event.get("lastTimestamp") or event["metadata"]["creationTimestamp"]
    return parse_time(last), Ref(about["kind"], about["name"]), event.get("message", "")


def server_version(api: Api) -> tuple[int, int]:
    version = api.call("GET", "/version")
    return int(version["major"]), int(version["minor"].rstrip("+"))


class SnapshotReader:
    """Reads the objects that sizing depends on. It caches only nodes, VPAs and the server's version."""

    def __init__(
        self, api: Api, install: Install, max_age: float, on_forbidden: Callable[[str], None] | None = None
    ) -> None:
        """`max_age` is how many seconds the results of cluster-wide reads stay cached.

        If `on_forbidden` is given, a cluster-wide list that we may not read counts as empty, and `on_forbidden` is
        called with the name of the resource.
        """
        self._api, self._install, self._on_forbidden = api, install, on_forbidden
        # The nodes expire a little early, so that each resync reads them again.
        self._nodes: ExpiringValue[Mapping[str, Node]] = ExpiringValue(0.9 * max_age)
        self._vertical_scalers: ExpiringValue[Mapping[str, Mapping[Ref, str]]] = ExpiringValue(max_age)
        self._version: ExpiringValue[tuple[int, int]] = ExpiringValue(max_age)

    def sizers(self, namespace: str) -> tuple[Sizer, ...]:
        """Return the namespace's sizers and the reports of cluster sizers, except any that are being deleted."""
        kinds = (each for each in (SIZERS, REPORTS) if each in self._install.cached_resources)
        bodies = (body for resource in kinds for body in self._api.items(resource.path(namespace)))
        return tuple(
            skip_unreadable(Sizer.parse, (body for body in bodies if "deletionTimestamp" not in body["metadata"]))
        )

    def snapshot(self, namespace: str) -> Snapshot:
        items = self._api.items
        # Pods are read first, so that the owners and quotas, which are read later, know of every pod that we saw.
        pods = tuple(skip_unreadable(Pod.parse, items(PODS.path(namespace))))
        owners = [
            owner
            for kind, resource in OWNERS.items()
            for owner in skip_unreadable(partial(Owner.parse, kind), items(resource.path(namespace)))
        ]
        snapshot = Snapshot(
            namespace=namespace,
            pods=pods,
            owners={owner.ref: owner for owner in owners},
            limit_rules=tuple(
                chain.from_iterable(skip_unreadable(LimitRule.parse_rules, items(LIMIT_RANGES.path(namespace))))
            ),
            nodes=self.nodes(),
            horizontal_scalers=tuple(
                skip_unreadable(HorizontalScaler.parse, items(HORIZONTAL_SCALERS.path(namespace)))
            ),
            vertical_scalers=self.vertical_scalers().get(namespace, {}),
            create_failures=self._create_failures(namespace, pods),
            taken_at=time.time(),
            lowers_memory_limits=self._version.get(lambda: server_version(self._api)) >= LOWERS_MEMORY_LIMITS,
        )
        return with_quotas(snapshot, items(QUOTAS.path(namespace)))

    def quotas(self, namespace: str) -> list[Quota]:
        return list(chain.from_iterable(skip_unreadable(Quota.parse_lines, self._api.items(QUOTAS.path(namespace)))))

    def pod_metadata(self, namespace: str, labels: Mapping[str, str]) -> Iterator[Json]:
        """List the metadata of the pods that could be replicas of a pod with these labels."""
        shared = next((f"{key}={labels[key]}" for key in _SHARED_BY_REPLICAS if key in labels), "")
        return (
            each["metadata"] for each in self._api.items(PODS.path(namespace), metadata_only=True, labelSelector=shared)
        )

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

    def quota(self, namespace: str, name: str) -> Json | None:
        """Get one ResourceQuota by name, or None if it does not exist.

        The webhook uses this instead of a list. A list can wait a tenth of a second for the API server's cache to catch
        up, and a get never does.
        """
        try:
            return self._api.call("GET", QUOTAS.path(namespace, name))
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            return None

    def owner(self, namespace: str, ref: Ref) -> Owner:
        return Owner.parse(ref.kind, self._api.call("GET", OWNERS[ref.kind].path(namespace, ref.name)))

    def nodes(self) -> Mapping[str, Node]:
        return self._nodes.get(
            lambda: {node.name: node for node in skip_unreadable(Node.parse, self._cluster_wide(NODES))}
        )

    def known_nodes(self) -> Mapping[str, Node]:
        """Return the cached nodes, however old they are. Read them only if none are cached."""
        return self._nodes.last or self.nodes()

    def vertical_scalers(self, *, fresh: bool = False) -> Mapping[str, Mapping[Ref, str]]:
        """Return the names of the active VerticalPodAutoscalers, by namespace and target workload."""
        return self._vertical_scalers.get(self._read_vertical_scalers, fresh=fresh)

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
