"""Gathers what the size of a new pod depends on, and decides that size. It never queries Prometheus."""

import asyncio
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from verticalsizer.api.sizer import Sizer, sizers_selecting
from verticalsizer.client.api import Api
from verticalsizer.client.api_resources import POD_CREATORS, PODS
from verticalsizer.client.fresh_reads import list_metadata, read_quotas, replica_selector
from verticalsizer.client.namespace_records import with_quotas
from verticalsizer.kube.limit_range import with_defaults
from verticalsizer.kube.node_capacity import node_quotas
from verticalsizer.kube.owner import Owner
from verticalsizer.kube.pod import Pod, QosClass, controller_of
from verticalsizer.kube.pod_template import original_sizes
from verticalsizer.kube.qos import qos_class
from verticalsizer.kube.resource_quota import Cost, Ledger
from verticalsizer.kube.size_origin import REFUSED_ANNOTATION, SIZED_ANNOTATION, TEMPLATE_ANNOTATION
from verticalsizer.kube.sizes import Json, Sizes
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.times import parse_time
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.new_pod_sizing.quota_fit import admission_cost
from verticalsizer.new_pod_sizing.size_new_pod import size_new_pod
from verticalsizer.webhook.cluster_view import ClusterView
from verticalsizer.webhook.creation_attempts import CreationAttempts, Creator
from verticalsizer.webhook.edits import NewSize, changed_by_others
from verticalsizer.webhook.messages import PodCreated
from verticalsizer.webhook.node_choice import nodes_to_check, pick_node
from verticalsizer.webhook.recent_admissions import RecentAdmissions
from verticalsizer.webhook.shared_reads import SharedReads

_QUOTA_RETRY_PAUSES = (0.1, 0.2, 0.4)  # Seconds.
_CONFIRMATION_TIMEOUT = 0.4  # Seconds. After that, what the watches have reported must do.
_CLOCK_SKEW = 2  # Seconds by which our clock may differ from the API server's.


class _Request(NamedTuple):
    sizers: Sequence[Sizer]
    pod: Pod  # With its template's sizes.
    sizes_by_others: Sizes  # Of the containers that another webhook has changed since we sized this pod.
    containers_of_others: Collection[str]
    qos: QosClass | None  # The class that its sizer names.
    refused_at: float | None  # When an earlier attempt at our size failed to produce a pod.


class _Known(NamedTuple):
    snapshot: Snapshot
    owner: Owner | None
    read_at: float = float("-inf")  # When the quotas were read, if they were not just taken from the watch.


class _Choice(NamedTuple):
    sizes: Sizes | None  # None leaves the pod unchanged.
    falls_back: bool  # It gets the template's size, because ours was refused.
    admitted: Pod
    cost: Cost
    shown: Ledger  # The headroom that the status of the quotas shows.
    is_quota_roomy: bool  # Half of each quota is free even with all of the owner's missing pods.
    misses_its_class: bool  # And it replaces a pod, whose share of the quota may be released in a moment.


class PodAdmission:
    """Sizes new pods, and tracks which of the admitted pods go on to exist. All of it runs on the event loop."""

    def __init__(self, view: ClusterView, api: Api) -> None:
        self._view, self._api, self._reads = view, api, SharedReads()
        self._recent, self._attempts = RecentAdmissions(), CreationAttempts()

    def has_sizer(self, namespace: str) -> bool:
        return namespace in self._view.sizers

    def knows_rules_of(self, namespace: str) -> bool:
        """A size that breaks a quota or a LimitRange which we have not heard of would get the pod refused."""
        return self._view.is_current(namespace)

    def note_created(self, created: PodCreated) -> None:
        if not created.has_our_mark:
            self._attempts.note_unsized(created.creator, time.time())
        self._attempts.note_created(created.creator, time.time(), blames_our_size=bool(created.pod.refused_at))
        self._recent.note_created(created.creator.namespace, created.pod, time.monotonic())

    async def size(self, namespace: str, body: Json, *, dry_run: bool) -> NewSize | None:
        """Return the size to create this pod with, or None to leave the pod unchanged."""
        sizers, snapshot, metadata = (
            self._view.sizers.get(namespace, ()),
            self._view.snapshot(namespace),
            body["metadata"],
        )
        arrived, annotations = Pod.parse(body), metadata.get("annotations", {})
        spec = next((sizer.spec for sizer in sizers_selecting(arrived, sizers)), None)
        if not spec or not spec.sizes_new_pods or "kubernetes.io/config.mirror" in annotations:
            return None
        if REFUSED_ANNOTATION in annotations:  # An earlier call for this pod left it at its template's size.
            return None

        # The API server may call us twice for one pod. The second call starts from the template's sizes again.
        pod = replace(arrived, sizes=with_defaults(arrived, original_sizes(arrived), snapshot.limit_rules))
        if TEMPLATE_ANNOTATION in annotations and not dry_run:
            self._recent.forget(namespace, arrived)
        creator, theirs = Creator.of(namespace, metadata), changed_by_others(metadata, arrived.sizes)
        refused_at = None if arrived.sizes != pod.sizes else await self._last_refusal(creator, pod)
        by_others = {slot: amount for slot, amount in arrived.sizes.items() if slot.container in theirs}
        request = _Request(sizers, pod, by_others, theirs, spec.qos_class, refused_at)

        known, choice = await self._decide(request, _Known(snapshot, await self._owner(namespace, pod, metadata)))
        if dry_run:
            return None if choice.sizes is None else NewSize(pod.sizes, choice.sizes)
        return self._record(creator, request, known, choice)

    async def _decide(self, request: _Request, known: _Known) -> tuple[_Known, _Choice]:
        """Choose a size from what the watches have reported. If a quota is not roomy, read it and choose again.

        A replacement can arrive before the quota has released the old pod's share. If it would miss its target QoS
        class for that, we wait briefly, because the class cannot be changed later.
        """
        choice = self._choose(request, known)
        if choice.is_quota_roomy and not choice.misses_its_class:
            return known, choice
        for pause in (0, *_QUOTA_RETRY_PAUSES):
            await asyncio.sleep(pause)
            with suppress(TimeoutError):
                known = await asyncio.wait_for(self._confirmed(known), _CONFIRMATION_TIMEOUT)
            if not (choice := self._choose(request, known)).misses_its_class:
                break
        return known, choice

    def _choose(self, request: _Request, known: _Known) -> _Choice:
        pod, (snapshot, owner, read_at) = request.pod, known
        loads = {node: self._view.node_loads[node] for node in nodes_to_check(pod, request.qos, snapshot)}
        snapshot = replace(snapshot, owners={owner.ref: owner} if owner else {}, node_loads=loads)
        namespace, quotas = snapshot.namespace, (*snapshot.quotas, *snapshot.pod_counts)
        shown = Ledger.from_status((*quotas, *(line for node in loads for line in node_quotas(node, snapshot))))
        ledger = self._recent.estimated_headroom(namespace, shown, time.monotonic(), read_at)
        siblings = 0  # The other pods that its owner is about to create.
        if owner and quotas:
            siblings = max(owner.replicas - owner.present - self._recent.uncounted(namespace, owner) - 1, 0)

        placed = pick_node(pod, ledger, snapshot)
        falls_back = request.refused_at is not None and _fits_quota(pod, pod.sizes, snapshot)
        workload = snapshot.workload_of(pod)
        sizes = pod.sizes if falls_back else size_new_pod(request.sizers, snapshot, placed, workload, ledger, siblings)
        is_wrong_class = sizes is not None and not falls_back and request.qos not in (None, qos_class(pod, sizes))
        if sizes is not None:
            ours = {slot: n for slot, n in sizes.items() if slot.container not in request.containers_of_others}
            sizes = {**ours, **request.sizes_by_others}

        admitted = placed if sizes is None else replace(placed, sizes=sizes)
        cost = admission_cost(placed, admitted.sizes, snapshot)
        is_roomy = all(2 * (ledger.headroom[q] - (siblings + 1) * cost.get(q, 0)) >= q.hard for q in quotas)
        misses_its_class = is_wrong_class and bool(owner and quotas) and not siblings
        return _Choice(sizes, falls_back, admitted, cost, shown, is_roomy, misses_its_class)

    def _record(self, creator: Creator, request: _Request, known: _Known, choice: _Choice) -> NewSize | None:
        """Count the pod against its quotas, and expect it to appear."""
        pod, sizes = request.pod, choice.sizes
        if choice.cost and not choice.shown.exceeded_by(choice.cost):
            counted = known.owner.present if known.owner else 0
            self._recent.record(
                creator.namespace, choice.admitted, counted, choice.shown, choice.cost, time.monotonic()
            )
        if sizes is None:
            return None
        if choice.falls_back and self._attempts.note_fallback(creator, time.time()):
            return NewSize(pod.sizes, sizes, request.refused_at)
        if sizes != pod.sizes and _fits_quota(pod, sizes, known.snapshot):
            self._attempts.note_sized(creator, pod.name, known.snapshot.taken_at)
        return NewSize(pod.sizes, sizes)

    async def _last_refusal(self, creator: Creator, pod: Pod) -> float | None:
        """Return when we sized a pod for this creator that then failed to appear, or None if there is no such pod.

        The watch may lag, so this asks the API server whether the pod exists after all.
        """
        if (since := self._attempts.overdue_since(creator, pod.name, time.time())) is None:
            return None
        selection = (PODS, creator.namespace, replica_selector(pod.labels))
        listed, _ = await self._reads.read(selection, lambda: list_metadata(self._api, *selection))
        for metadata in listed:
            is_ours = controller_of(metadata) == pod.controller and SIZED_ANNOTATION in metadata.get("annotations", ())
            if is_ours and parse_time(metadata["creationTimestamp"]) >= since - _CLOCK_SKEW:
                self._attempts.note_created(creator, time.time())
                return None
        return since

    async def _owner(self, namespace: str, pod: Pod, metadata: Json) -> Owner | None:
        """The first pod of a new ReplicaSet can arrive before the watch has reported that ReplicaSet."""
        if not pod.controller or not _is_built_in(pod.controller, metadata):
            return None
        return self._view.owners.get((namespace, pod.controller)) or await self._read_owner(namespace, pod.controller)

    async def _read_owner(self, namespace: str, ref: Ref) -> Owner:
        path = POD_CREATORS[ref.kind].path(namespace, ref.name)
        owner, _ = await self._reads.read(path, lambda: Owner.parse(ref.kind, self._api.call("GET", path)))
        return owner

    async def _confirmed(self, known: _Known) -> _Known:
        """Read the quotas, and the owner for its replica count, from the API server."""
        snapshot, owner, _ = known
        reading_quotas = self._reads.read(snapshot.namespace, lambda: read_quotas(self._api, snapshot))
        reading_owner = self._read_owner(snapshot.namespace, owner.ref) if owner else asyncio.sleep(0)
        (quotas, read_at), owner = await asyncio.gather(reading_quotas, reading_owner)
        return _Known(with_quotas(snapshot, quotas), owner, read_at)


def _fits_quota(pod: Pod, sizes: Sizes, snapshot: Snapshot) -> bool:
    shown = Ledger.from_status((*snapshot.quotas, *snapshot.pod_counts))
    return not shown.exceeded_by(admission_cost(replace(pod, node=None), sizes, snapshot))


def _is_built_in(ref: Ref, metadata: Json) -> bool:
    resource = POD_CREATORS.get(ref.kind)
    versions = {reference["apiVersion"] for reference in metadata["ownerReferences"]}
    return resource is not None and f"{resource.group}/{resource.version}" in versions
