"""Reads fresh snapshots. Watches only wake the loop, as Kopf's miss what is deleted while they reconnect."""

import threading
import time
from collections.abc import Mapping

from verticalsizer.cluster.api import Api
from verticalsizer.cluster.resources import LIMIT_RANGES, NODES, OWNERS, PODS, QUOTAS, SIZERS
from verticalsizer.model.constraints import LimitRule, Quota
from verticalsizer.model.node import Node
from verticalsizer.model.owner import Owner
from verticalsizer.model.pod import Pod
from verticalsizer.model.sizer import Sizer
from verticalsizer.model.snapshot import Snapshot


class Reader:
    def __init__(self, api: Api, nodes_max_age: float) -> None:
        self._api, self._nodes_max_age = api, nodes_max_age
        self._nodes_lock = threading.Lock()
        self._nodes: Mapping[str, Node] = {}
        self._nodes_read_at = float("-inf")

    def namespaces_with_sizers(self) -> set[str]:
        return {body["metadata"]["namespace"] for body in self._api.items(SIZERS.path())}

    def sizers(self, namespace: str) -> tuple[Sizer, ...]:
        bodies = self._api.items(SIZERS.path(namespace))
        return tuple(Sizer.parse(body) for body in bodies if "deletionTimestamp" not in body["metadata"])

    def snapshot(self, namespace: str, sizers: tuple[Sizer, ...]) -> Snapshot:
        items = self._api.items
        # Pods first: an owner or a quota read later knows of every pod that we saw.
        pods = tuple(map(Pod.parse, items(PODS.path(namespace))))
        owners = [
            Owner.parse(kind, body) for kind, resource in OWNERS.items() for body in items(resource.path(namespace))
        ]
        return Snapshot(
            namespace=namespace,
            sizers=sizers,
            pods=pods,
            owners={owner.ref: owner for owner in owners},
            quotas=tuple(line for body in items(QUOTAS.path(namespace)) for line in Quota.parse_lines(body)),
            limit_rules=tuple(
                rule for body in items(LIMIT_RANGES.path(namespace)) for rule in LimitRule.parse_rules(body)
            ),
            nodes=self._shared_nodes(),
        )

    def _shared_nodes(self) -> Mapping[str, Node]:
        with self._nodes_lock:
            if time.monotonic() - self._nodes_read_at > self._nodes_max_age:
                self._nodes = {node.name: node for node in map(Node.parse, self._api.items(NODES.path()))}
                self._nodes_read_at = time.monotonic()
            return self._nodes
