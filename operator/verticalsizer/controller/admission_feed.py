"""Tells the webhook's process what the watch cache learns, so that the two processes need only one set of watches."""

import threading
from collections.abc import Iterator, Mapping
from dataclasses import replace

from verticalsizer.api.sizer import Sizer
from verticalsizer.api.status import SizerStatus
from verticalsizer.api.status_stored import StoredState
from verticalsizer.client.api_resources import LIMIT_RANGES, NODES, POD_CREATORS, PODS, QUOTAS, REPORTS, SIZERS, SLICES
from verticalsizer.client.install_scope import Install
from verticalsizer.client.leftovers import is_leftover
from verticalsizer.client.records import OWNER_KINDS
from verticalsizer.client.watch_cache import Change, WatchCache
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.webhook.messages import (
    NO_TEMPLATE,
    Identity,
    Message,
    NodeUpdate,
    Outages,
    OwnerUpdate,
    PodCreated,
    PoliciesUpdate,
    SizersUpdate,
    SizerUpdate,
    Synced,
)

_Subject = tuple[type[Message], str, Ref | None]  # The kind of update, its namespace or node, and an owner.
_MAX_UNSENT_PODS = 10_000  # More pile up only if the webhook's process hangs.


class AdmissionFeed:
    """It remembers only what has changed, and reads the latest state when it sends. So a slow reader costs nothing."""

    def __init__(self, cache: WatchCache, install: Install) -> None:
        self._cache, self._install = cache, install
        self._changed = threading.Condition()
        self._outdated: dict[_Subject, None] = {}
        self._created: list[PodCreated] = []
        self._identity: Identity | None = None
        self._sent_states: dict[str, dict[str, Mapping[Ref, StoredState]]] = {}  # By namespace and sizer.
        cache.on_change.append(self._note_change)
        cache.on_health_change.append(lambda: self._mark((Outages, "", None)))

    def set_identity(self, identity: Identity) -> None:
        self._identity = identity
        self._mark((Identity, "", None))

    def wake(self) -> None:
        with self._changed:
            self._changed.notify()

    def messages(self, has_ended: threading.Event) -> Iterator[Message]:
        """Yield the whole present state, then `Synced`, and then each change until `has_ended` is set."""
        self._cache.wait_until_listed()
        with self._changed:
            self._outdated, self._created, self._sent_states = {}, [], {}
        yield from map(self._update, self._everything())
        yield Synced()
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._outdated or self._created or has_ended.is_set())
                outdated, created, self._outdated, self._created = self._outdated, self._created, {}, []
            if has_ended.is_set():
                return
            yield from map(self._update, outdated)
            yield from created

    def _everything(self) -> Iterator[_Subject]:
        yield from ((Identity, "", None), (Outages, "", None))
        yield from ((NodeUpdate, name, None) for _, name in self._cache.keys(NODES))
        for kind, resource in POD_CREATORS.items():
            yield from ((OwnerUpdate, namespace, Ref(kind, name)) for namespace, name in self._cache.keys(resource))
        for namespace in self._cache.namespaces():
            yield from ((PoliciesUpdate, namespace, None), (SizersUpdate, namespace, None))

    def _note_change(self, change: Change) -> None:
        resource, namespace = change.resource, change.namespace
        if resource in (SIZERS, REPORTS, SLICES):
            self._mark((SizersUpdate, namespace, None))
        elif resource in (QUOTAS, LIMIT_RANGES):
            self._mark((PoliciesUpdate, namespace, None))
        elif resource == NODES:
            self._mark((NodeUpdate, change.name, None))
        elif OWNER_KINDS.get(resource) in POD_CREATORS:
            self._mark((OwnerUpdate, namespace, Ref(OWNER_KINDS[resource], change.name)))
        elif resource == PODS:
            if node := (change.after or change.before).node:
                self._mark((NodeUpdate, node, None))
            is_new = change.after and (not change.before or change.before.uid != change.after.uid)
            if is_new and self._cache.has_sizer(namespace) and len(self._created) < _MAX_UNSENT_PODS:
                with self._changed:
                    self._created.append(PodCreated.of(change.after, change.metadata))
                    self._changed.notify()

    def _mark(self, subject: _Subject) -> None:
        with self._changed:
            self._outdated[subject] = None
            self._changed.notify()

    def _update(self, subject: _Subject) -> Message:
        (kind, name, ref), cache = subject, self._cache
        if ref:
            owner = cache.get(POD_CREATORS[ref.kind], name, ref.name)
            is_wanted = owner and not is_leftover(owner)
            return OwnerUpdate(name, ref, replace(owner, template=NO_TEMPLATE) if is_wanted else None)
        if kind is NodeUpdate:
            return NodeUpdate(name, cache.get(NODES, "", name), cache.node_loads.requests_on(name))
        if kind is PoliciesUpdate:
            return PoliciesUpdate(cache.policies(name))
        if kind is Outages:
            return Outages(cache.broken_scopes((SIZERS, REPORTS, SLICES, QUOTAS, LIMIT_RANGES)))
        if kind is SizersUpdate:
            return self._sizers_update(name)
        assert self._identity
        return self._identity

    def _sizers_update(self, namespace: str) -> SizersUpdate:
        """Send only the workloads whose stored state has changed, since a sizer can have thousands."""
        sizers = self._cache.sizers(namespace) if self._install.covers(namespace) else ()
        sent, updates = self._sent_states.pop(namespace, {}), []
        for sizer in sizers:
            before = sent.get(sizer.name, {})
            changed = {ref: replace(new, peaks={}) for ref, new in sizer.stored.items() if before.get(ref) is not new}
            updates.append(SizerUpdate(_without_status(sizer), changed, before.keys() - sizer.stored.keys()))
        if sizers:
            self._sent_states[namespace] = {sizer.name: sizer.stored for sizer in sizers}
        return SizersUpdate(namespace, updates)


def _without_status(sizer: Sizer) -> Sizer:
    return replace(sizer.with_status(SizerStatus()), written_spec={})
