"""Caches the sizers, reports, ResourceQuotas and LimitRanges of every namespace.

The webhook sees every new pod in the cluster. With this cache it need not ask the API server about each of them.
"""

import threading
import time
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from verticalsizer.api.sizer import Sizer
from verticalsizer.client.api import Api
from verticalsizer.client.api_resources import LIMIT_RANGES, QUOTAS, ApiResource
from verticalsizer.client.install_scope import Install
from verticalsizer.client.skip_unreadable import skip_unreadable
from verticalsizer.client.snapshot_reader import with_quotas
from verticalsizer.kube.limit_range import LimitRule
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.snapshot import Snapshot

_Key = tuple[str, str]  # The resource's plural name, and the namespace.


class _Entry(NamedTuple):
    version: str
    value: Any  # It is None if the object cannot be parsed.


def _entry(resource: ApiResource, body: Json) -> _Entry:
    return _Entry(body["metadata"]["resourceVersion"], next(skip_unreadable(partial(_value, resource), [body]), None))


def _value(resource: ApiResource, body: Json) -> Any:
    """Reduce an object to the part that is worth caching."""
    if resource == QUOTAS:
        return {key: body.get(key, {}) for key in ("spec", "status")} | {"metadata": {"name": body["metadata"]["name"]}}
    if resource == LIMIT_RANGES:
        return LimitRule.parse_rules(body)
    # Of a sizer's workloads, the webhook reads only the stored state, and not the memory peaks in it. Keeping the rest
    # would take far more memory.
    sizer = Sizer.parse(body)
    stored = {ref: replace(state, peaks={}) for ref, state in sizer.stored.items()}
    return replace(sizer, stored=stored, status=sizer.status.changed(workloads=[], former_workloads=None, quotas=[]))


class ObjectCache:
    """Watch events keep this cache current. Once an interval, `refresh` finds any changes that they missed."""

    def __init__(self, api: Api, install: Install) -> None:
        self._api, self._install, self._lock = api, install, threading.Lock()
        self._objects: dict[_Key, dict[str, _Entry]] = {}

    def note(self, resource: ApiResource, body: Json, *, deleted: bool) -> None:
        """Apply a watch event to the cache."""
        key, name = (resource.plural, body["metadata"]["namespace"]), body["metadata"]["name"]
        parsed = {} if deleted else {name: _entry(resource, body)}
        with self._lock:
            self._set(key, {n: each for n, each in self._objects.get(key, {}).items() if n != name} | parsed)

    def refresh(self) -> set[str]:
        """List the resource versions, and read again whatever differs from the cache.

        Return the namespaces in which a change had been missed.
        """
        missed = set()
        for resource in self._install.cached_resources:
            with self._lock:
                listed: dict[str, dict[str, str]] = {
                    space: {} for plural, space in self._objects if plural == resource.plural
                }
            for body in self._install.items(self._api, resource, metadata_only=True):
                metadata = body["metadata"]
                listed.setdefault(metadata["namespace"], {})[metadata["name"]] = metadata["resourceVersion"]
            for namespace, versions in listed.items():
                known = self._objects.get(key := (resource.plural, namespace))
                if self._install.covers(namespace) and versions != {n: e.version for n, e in (known or {}).items()}:
                    bodies = self._api.items(resource.path(namespace)) if versions else ()
                    fresh = {body["metadata"]["name"]: _entry(resource, body) for body in bodies}
                    with self._lock:
                        if self._objects.get(key) is known:  # Otherwise a watch event has updated it in the meantime.
                            self._set(key, fresh)
                    missed.add(namespace)
        return missed

    def namespaces_with(self, *resources: ApiResource) -> set[str]:
        """Return the namespaces that have an object of any of these resources."""
        with self._lock:
            return {namespace for plural, namespace in self._objects if plural in (each.plural for each in resources)}

    def sizers(self, namespace: str, *resources: ApiResource) -> tuple[Sizer, ...]:
        return tuple(each for resource in resources for each in self._values(resource, namespace))

    def snapshot(self, namespace: str) -> Snapshot:
        """Return a snapshot that holds only the namespace's quotas and LimitRanges, and no pods, owners or nodes."""
        rules = tuple(rule for rules in self._values(LIMIT_RANGES, namespace) for rule in rules)
        snapshot = Snapshot(namespace, limit_rules=rules, taken_at=time.time())
        return with_quotas(snapshot, self._values(QUOTAS, namespace))

    def _values(self, resource: ApiResource, namespace: str) -> list[Any]:
        entries = self._objects.get((resource.plural, namespace), {}).values()
        return [entry.value for entry in entries if entry.value is not None]

    def _set(self, key: _Key, entries: dict[str, _Entry]) -> None:
        if entries:
            self._objects[key] = entries
        else:
            self._objects.pop(key, None)
