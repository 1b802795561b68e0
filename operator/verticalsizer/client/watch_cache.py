"""The operator's copy of the cluster. Watches keep it current, and every snapshot and admission is served from it."""

import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from verticalsizer.api.sizer import Sizer
from verticalsizer.api.slice import Slice
from verticalsizer.client.api import Api
from verticalsizer.client.api_resources import NODES, PODS, ApiResource
from verticalsizer.client.install_scope import Install
from verticalsizer.client.namespace_records import NamespaceRecords
from verticalsizer.client.node_loads import NodeLoads
from verticalsizer.client.record_sharing import RecordSharing
from verticalsizer.client.records import is_same_record, parse_record
from verticalsizer.client.watch import Watch
from verticalsizer.kube.node import Node
from verticalsizer.kube.node_clock import on_our_clock
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.times import parse_time

_Key = tuple[str, str]  # An object's namespace, which is empty if it has none, and its name.


class Change(NamedTuple):
    """A change in something that sizing reads. A record is None before it exists and after it is gone."""

    resource: ApiResource
    namespace: str
    name: str
    before: Any
    after: Any
    metadata: Json


class WatchCache:
    """A record stays the very same object for as long as nothing in it changes, so a plan can reuse its results."""

    def __init__(self, api: Api, install: Install) -> None:
        self._lock = threading.RLock()
        self._namespaces: dict[str, NamespaceRecords] = {}
        self._versions: dict[ApiResource, dict[_Key, int]] = defaultdict(dict)
        self._nodes: Mapping[str, Node] | None = None  # Made again after a node has changed.
        self._sharing = RecordSharing()
        self._watches = {(resource, scope): Watch(api, resource, scope, self) for resource, scope in install.watched}
        self.node_loads = NodeLoads()
        # They are called with the cache locked, so that they see the changes in order. They must be quick.
        self.on_change: list[Callable[[Change], None]] = []
        self.on_health_change: list[Callable[[], None]] = []  # A watch has broken or recovered.

    def start(self, stopped: threading.Event) -> None:
        for watch in self._watches.values():
            threading.Thread(target=watch.run, args=(stopped,), daemon=True).start()

    def wait_until_listed(self) -> None:
        for watch in self._watches.values():
            watch.has_tried.wait()

    def check(self, namespace: str) -> None:
        """Raise `CacheBehindError` or `ApiError` if a broken watch keeps this namespace out of date."""
        for (_, scope), watch in self._watches.items():
            if scope in (None, namespace):
                watch.check()

    def broken_scopes(self, resources: Collection[ApiResource]) -> set[str | None]:
        """Return the namespaces in which one of these resources may be out of date. None stands for all."""
        return {
            scope for (resource, scope), watch in self._watches.items() if resource in resources and watch.is_broken
        }

    # Reading.

    def namespaces(self) -> list[str]:
        with self._lock:
            return list(self._namespaces)

    def has_sizer(self, namespace: str) -> bool:
        with self._lock:
            return self._records(namespace).has_sizer

    def sizers(self, namespace: str) -> tuple[Sizer, ...]:
        with self._lock:
            return self._records(namespace).sizers()

    def policies(self, namespace: str) -> Snapshot:
        with self._lock:
            return self._records(namespace).policies()

    def snapshot(self, namespace: str) -> Snapshot:
        with self._lock:
            if self._nodes is None:
                self._nodes = {node.name: node for node in self._records("").live(NODES)}
            return replace(self._records(namespace).snapshot(), nodes=self._nodes)

    def get(self, resource: ApiResource, namespace: str, name: str) -> Any:
        with self._lock:
            return self._records(namespace).get(resource, name)

    def keys(self, resource: ApiResource) -> list[_Key]:
        with self._lock:
            return list(self._versions[resource])

    def latest_version(self, namespace: str, pod: Pod) -> str | None:
        """Return the precondition for a write to the pod, or None if it has changed in a way that sizing reads."""
        with self._lock:
            cached = self.get(PODS, namespace, pod.name)
            is_current = cached and cached.resource_version == pod.resource_version
            return str(self._versions[PODS][namespace, pod.name]) if is_current else None

    def knows(self, resource: ApiResource, metadata: Json) -> bool:
        """Whether the cache has this version of an object, or a later one."""
        with self._lock:
            known = self._versions[resource].get((metadata["namespace"], metadata["name"]), 0)
            return known >= int(metadata["resourceVersion"])

    # Writing.

    def note(self, resource: ApiResource, body: Json, *, deleted: bool = False, is_listed: bool = False) -> None:
        """Apply a watch event or a listed object. A listing wins even if it is older, as after a restore of etcd."""
        metadata = body["metadata"]
        key, version = (sys.intern(metadata.get("namespace", "")), metadata["name"]), int(metadata["resourceVersion"])
        with self._lock:
            known = self._versions[resource].get(key, 0)
            if deleted and version >= known:
                self._remove(resource, key)
            elif not deleted and (version > known or (is_listed and version != known)):
                self._versions[resource][key] = version
                record = parse_record(resource, body, earlier := self.get(resource, *key))
                if isinstance(record, Pod):
                    record = on_our_clock(record, earlier, None if is_listed else _status_written_at(metadata))
                self._put(resource, key, record, metadata)

    def note_answer(self, resource: ApiResource, body: Json) -> None:
        """Store the API server's answer to a read or write of ours, so that the next plan does not wait for its event.

        If the watch is past that version already, the object may have been deleted since.
        """
        watch = self._watches.get((resource, None)) or self._watches[resource, body["metadata"]["namespace"]]
        with self._lock:
            if int(body["metadata"]["resourceVersion"]) > watch.position:
                self.note(resource, body)

    def keep_only(self, resource: ApiResource, scope: str | None, keys: set[_Key]) -> None:
        """Remove the objects that a new listing lacks. They were deleted while the watch was broken."""
        with self._lock:
            for key in self._versions[resource].keys() - keys:
                if scope in (None, key[0]):
                    self._remove(resource, key)

    def note_health_change(self) -> None:
        for listener in self.on_health_change:
            listener()

    def _records(self, namespace: str) -> NamespaceRecords:
        records = self._namespaces.get(namespace)
        return NamespaceRecords(namespace) if records is None else records

    def _remove(self, resource: ApiResource, key: _Key) -> None:
        self._versions[resource].pop(key, None)
        self._put(resource, key, None, {})

    def _put(self, resource: ApiResource, key: _Key, record: Any, metadata: Json) -> None:
        (namespace, name), records = key, self._records(key[0])
        before = records.get(resource, name)
        is_same = is_same_record(before, record)
        # A sizer or a slice carries the precondition for its next write itself, so it is replaced even then.
        if is_same and not isinstance(before, Sizer | Slice):
            return
        record = self._sharing.deduplicated(namespace, record)
        records.put(resource, name, record)
        self._namespaces[namespace] = records
        if not records:
            del self._namespaces[namespace]
        if resource == PODS:
            self.node_loads.note_pod(namespace, before, record)
        elif resource == NODES:
            self._nodes = None
        for listener in () if is_same else self.on_change:
            listener(Change(resource, namespace, name, before, record, metadata))


def _status_written_at(metadata: Json) -> float:
    """Return when the API server got a pod's status. By our own clock, a late event would look like a slow node."""
    entries = (each for each in metadata.get("managedFields") or () if each.get("subresource") == "status")
    return max((parse_time(each.get("time")) for each in entries), default=0) or time.time()
