"""A copy of the sizers, quotas and LimitRanges, so that the webhook need not ask about every pod in the cluster."""

import threading
import time
from collections import defaultdict
from typing import Any

from verticalsizer.cluster.api import Api
from verticalsizer.cluster.reader import with_quotas
from verticalsizer.cluster.resources import LIMIT_RANGES, QUOTAS, SIZERS
from verticalsizer.model.constraints import LimitRule
from verticalsizer.model.sizer import Sizer
from verticalsizer.model.sizes import Json
from verticalsizer.model.snapshot import Snapshot

_PARSERS: dict[str, Any] = {
    SIZERS.plural: Sizer.parse,
    LIMIT_RANGES.plural: LimitRule.parse_rules,
    QUOTAS.plural: lambda body: (
        {key: body.get(key, {}) for key in ("spec", "status")} | {"metadata": {"name": body["metadata"]["name"]}}
    ),
}
_Key = tuple[str, str]  # plural and namespace


class Mirror:
    """Watch events keep it current. A listing each interval repairs what they miss."""

    def __init__(self, api: Api) -> None:
        self._api, self._lock = api, threading.Lock()
        self._objects: dict[_Key, dict[str, Any]] = {}
        self._overtaken: set[_Key] = set()  # changed since the listing began, so the listing is the older

    def note(self, plural: str, body: Json, *, deleted: bool) -> None:
        if plural in _PARSERS:
            key, name = (plural, body["metadata"]["namespace"]), body["metadata"]["name"]
            parsed = {} if deleted else {name: _PARSERS[plural](body)}
            with self._lock:
                self._objects[key] = {n: each for n, each in self._objects.get(key, {}).items() if n != name} | parsed
                self._overtaken.add(key)

    def refresh(self) -> None:
        with self._lock:
            self._overtaken = set()
        listed: dict[_Key, dict[str, Any]] = defaultdict(dict)
        for resource in (SIZERS, LIMIT_RANGES, QUOTAS):
            for body in self._api.items(resource.path()):
                metadata = body["metadata"]
                listed[resource.plural, metadata["namespace"]][metadata["name"]] = _PARSERS[resource.plural](body)
        with self._lock:
            self._objects = dict(listed) | {key: self._objects[key] for key in self._overtaken}

    def namespaces_with_sizers(self) -> set[str]:
        with self._lock:
            return {space for (plural, space), found in self._objects.items() if plural == SIZERS.plural and found}

    def snapshot(self, namespace: str) -> Snapshot:
        """With no pods, owners or nodes."""
        sizers, ranges, quotas = (
            self._objects.get((resource.plural, namespace), {}).values() for resource in (SIZERS, LIMIT_RANGES, QUOTAS)
        )
        rules = tuple(rule for rules in ranges for rule in rules)
        return with_quotas(Snapshot(namespace, tuple(sizers), limit_rules=rules, taken_at=time.time()), quotas)
