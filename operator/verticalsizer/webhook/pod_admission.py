"""Gathers what the size of a new pod depends on, and decides that size. It never queries Prometheus."""

import threading
import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from functools import lru_cache

from verticalsizer.api.sizer import Sizer, sizers_selecting
from verticalsizer.client.api_resources import POD_CREATORS, REPORTS, SIZERS
from verticalsizer.client.node_load_cache import NodeLoadCache
from verticalsizer.client.object_cache import ObjectCache
from verticalsizer.client.snapshot_reader import SnapshotReader, with_quotas
from verticalsizer.kube.limit_range import with_defaults
from verticalsizer.kube.node_capacity import node_quotas
from verticalsizer.kube.owner import Owner
from verticalsizer.kube.pod import Pod, QosClass, controller_of
from verticalsizer.kube.pod_template import original_sizes
from verticalsizer.kube.qos import qos_class
from verticalsizer.kube.resource_quota import Ledger
from verticalsizer.kube.size_origin import REFUSED_ANNOTATION, SIZED_ANNOTATION, TEMPLATE_ANNOTATION
from verticalsizer.kube.sizes import Json, Sizes
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.times import parse_time
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.new_pod_sizing.quota_fit import admission_cost
from verticalsizer.new_pod_sizing.size_new_pod import size_new_pod
from verticalsizer.webhook.creation_attempts import CreationAttempts, Creator
from verticalsizer.webhook.edits import NewSize, changed_by_others
from verticalsizer.webhook.node_choice import nodes_to_check, pick_node
from verticalsizer.webhook.recent_admissions import RecentAdmissions

_OWNER_CACHE_SIZE, _MAX_PARALLEL_READS = 1024, 20
_QUOTA_RETRY_PAUSES = (0.1, 0.2, 0.4)  # Seconds.
_CLOCK_SKEW = 2  # Seconds by which our clock may differ from the API server's.


class PodAdmission:
    """Sizes new pods for the webhook, and tracks which of the admitted pods go on to exist."""

    def __init__(self, object_cache: ObjectCache, reader: SnapshotReader, node_load_cache: NodeLoadCache) -> None:
        self._object_cache, self._reader, self._node_load_cache = object_cache, reader, node_load_cache
        self._recent, self._attempts, self._lock = RecentAdmissions(), CreationAttempts(), threading.Lock()
        self._read_pool = ThreadPoolExecutor(_MAX_PARALLEL_READS)
        self._cached_owner = lru_cache(_OWNER_CACHE_SIZE)(lambda namespace, ref, _uids: reader.owner(namespace, ref))

    def size(self, namespace: str, body: Json, *, dry_run: bool) -> NewSize | None:
        """Return the size to create this pod with, or None to leave the pod unchanged."""
        if not (sizers := self._object_cache.sizers(namespace, SIZERS, REPORTS)):
            return None
        snapshot = self._object_cache.snapshot(namespace)
        arrived, annotations = Pod.parse(body), body["metadata"].get("annotations", {})
        spec = next((sizer.spec for sizer in sizers_selecting(arrived, sizers)), None)
        if not spec or not spec.sizes_new_pods or "kubernetes.io/config.mirror" in annotations:
            return None
        if REFUSED_ANNOTATION in annotations:  # An earlier call for this pod left it at its template's size.
            return None

        # The API server may call us twice for one pod. The second call starts from the template's sizes again.
        pod = replace(arrived, sizes=with_defaults(arrived, original_sizes(arrived), snapshot.limit_rules))
        if TEMPLATE_ANNOTATION in annotations and not dry_run:
            with self._lock:
                self._recent.forget(namespace, arrived)
        return self._decide(sizers, snapshot, pod, arrived, body, spec.qos_class, dry_run)

    def note_created(self, body: Json) -> None:
        """Record that the watch has reported a new pod."""
        metadata = body["metadata"]
        creator = Creator.of(namespace := metadata["namespace"], metadata)
        if not {SIZED_ANNOTATION, REFUSED_ANNOTATION} & metadata.get("annotations", {}).keys():
            self._attempts.note_unsized(creator, time.time())
        if self._recent or self._attempts:
            pod = Pod.parse(body)
            self._attempts.note_created(creator, time.time(), blames_our_size=bool(pod.refused_at))
            with self._lock:
                self._recent.note_created(namespace, pod, time.monotonic())

    def _decide(
        self,
        sizers: Sequence[Sizer],
        known: Snapshot,
        pod: Pod,
        arrived: Pod,
        body: Json,
        qos: QosClass | None,
        dry_run: bool,
    ) -> NewSize | None:
        """Choose the pod's size, and record the admission.

        `pod` has the template's sizes, and `arrived` has the sizes in the request. A replacement pod can arrive before
        the quota has released the old pod's share. If it would miss its target QoS class, we wait briefly and read the
        quota again, because the class cannot be changed later.
        """
        namespace, pauses = known.namespace, iter(_QUOTA_RETRY_PAUSES)
        creator = Creator.of(namespace, body["metadata"])
        theirs = changed_by_others(body["metadata"], arrived.sizes)
        refused_at = None if arrived.sizes != pod.sizes else self._last_refusal(creator, pod)

        while True:
            read_at = time.monotonic()
            snapshot, owner = self._read_missing_state(known, pod, body, qos)
            nodes = [line for node in snapshot.node_loads for line in node_quotas(node, snapshot)]
            shown = Ledger.from_status((*snapshot.quotas, *snapshot.pod_counts, *nodes))
            with self._lock:
                ledger, counted = (
                    self._recent.estimated_headroom(namespace, shown, read_at),
                    owner.present if owner else 0,
                )
                missing_replicas = (
                    owner.replicas - counted - self._recent.uncounted(namespace, owner.ref, counted) if owner else 0
                )
                placed = pick_node(pod, ledger, snapshot)
                falls_back = refused_at is not None and _fits_quota(pod, pod.sizes, snapshot)
                workload, siblings = snapshot.workload_of(pod), max(missing_replicas - 1, 0)
                sizes = pod.sizes if falls_back else size_new_pod(sizers, snapshot, placed, workload, ledger, siblings)
                is_wrong_class = sizes is not None and not falls_back and qos not in (None, qos_class(pod, sizes))
                pause = next(pauses, None) if is_wrong_class and owner and missing_replicas <= 1 else None
                if pause is None:
                    sizes = sizes if sizes is None else _with_containers(theirs, arrived.sizes, sizes)
                    admitted = placed if sizes is None else replace(placed, sizes=sizes)
                    cost = admission_cost(placed, admitted.sizes, snapshot)
                    if cost and not dry_run and not shown.exceeded_by(cost):
                        self._recent.record(namespace, admitted, counted, shown, cost, time.monotonic())
                    break
            time.sleep(pause)

        if sizes is None:
            return None
        if falls_back and not dry_run and self._attempts.note_fallback(creator, time.time()):
            return NewSize(pod.sizes, sizes, refused_at)
        if sizes != pod.sizes and not dry_run and _fits_quota(pod, sizes, snapshot):
            self._attempts.note_sized(creator, pod.name, known.taken_at)
        return NewSize(pod.sizes, sizes)

    def _last_refusal(self, creator: Creator, pod: Pod) -> float | None:
        """Return when we sized a pod for this creator that then failed to appear, or None if there is no such pod.

        The watch may lag, so this asks the API server whether the pod exists after all.
        """
        if (since := self._attempts.overdue_since(creator, pod.name, time.time())) is None:
            return None
        for metadata in self._reader.pod_metadata(creator.namespace, pod.labels):
            is_sibling = controller_of(metadata) == pod.controller and SIZED_ANNOTATION in metadata.get(
                "annotations", ()
            )
            if is_sibling and parse_time(metadata["creationTimestamp"]) >= since - _CLOCK_SKEW:
                self._attempts.note_created(creator, time.time())
                return None
        return since

    def _read_missing_state(
        self, snapshot: Snapshot, pod: Pod, body: Json, qos: QosClass | None
    ) -> tuple[Snapshot, Owner | None]:
        """Add the pod's owner, current quotas and node loads to the cached snapshot.

        If the namespace has quotas, they and the owner are read from the API server every time. The owner is returned
        only in that case, because only then does its replica count matter.
        """
        namespace, names = snapshot.namespace, sorted({line.name for line in (*snapshot.quotas, *snapshot.pod_counts)})
        quotas = [self._read_pool.submit(copy_context().run, self._reader.quota, namespace, name) for name in names]
        has_quota = bool(quotas)
        owner: Owner | None = None
        if (ref := pod.controller) and _is_built_in(ref, body):
            uids = tuple(reference["uid"] for reference in body["metadata"]["ownerReferences"])
            owner = self._reader.owner(namespace, ref) if has_quota else self._cached_owner(namespace, ref, uids)
        owners = {owner.ref: owner} if owner else {}
        snapshot = with_quotas(snapshot, filter(None, (each.result() for each in quotas)))
        snapshot = replace(snapshot, owners=owners, nodes=self._reader.known_nodes())

        nodes = nodes_to_check(pod, qos, snapshot)
        # If there are too many nodes to read, assume that one of them has enough free capacity.
        nodes = nodes if len(nodes) * self._node_load_cache.reads_per_node <= _MAX_PARALLEL_READS else []
        loads = {
            node: self._read_pool.submit(copy_context().run, self._node_load_cache.load_of, node) for node in nodes
        }
        snapshot = replace(snapshot, node_loads={node: load.result() for node, load in loads.items()})
        return snapshot, owner if has_quota else None


def _fits_quota(pod: Pod, sizes: Sizes, snapshot: Snapshot) -> bool:
    shown = Ledger.from_status((*snapshot.quotas, *snapshot.pod_counts))
    return not shown.exceeded_by(admission_cost(replace(pod, node=None), sizes, snapshot))


def _with_containers(names: Collection[str], taken_from: Sizes, sizes: Sizes) -> Sizes:
    """Return `sizes`, with the values of the named containers replaced by those in `taken_from`."""
    ours = {slot: amount for slot, amount in sizes.items() if slot.container not in names}
    return ours | {slot: amount for slot, amount in taken_from.items() if slot.container in names}


def _is_built_in(ref: Ref, body: Json) -> bool:
    resource = POD_CREATORS.get(ref.kind)
    versions = {reference["apiVersion"] for reference in body["metadata"]["ownerReferences"]}
    return resource is not None and f"{resource.group}/{resource.version}" in versions
