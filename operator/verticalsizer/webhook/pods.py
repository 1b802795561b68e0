"""Gathers what the size of a new pod depends on. It asks Prometheus nothing."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from verticalsizer.cluster.mirror import Mirror
from verticalsizer.cluster.neighbours import Neighbourhood
from verticalsizer.cluster.reader import Reader, with_quotas
from verticalsizer.cluster.resources import POD_CREATORS
from verticalsizer.model.owner import Owner
from verticalsizer.model.pod import TEMPLATE_ANNOTATION, Pod, QosClass, Ref
from verticalsizer.model.sizes import Json, Sizes
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.actions.creation import admission_cost, size_new_pod
from verticalsizer.sizing.groups import claimants
from verticalsizer.sizing.rules.limit_range import with_defaults
from verticalsizer.sizing.rules.node_room import node_lines
from verticalsizer.sizing.rules.qos import qos_class
from verticalsizer.sizing.rules.quota import Ledger
from verticalsizer.sizing.rules.template import original_sizes
from verticalsizer.webhook.recent import RecentAdmissions
from verticalsizer.webhook.seating import nodes_to_check, seated

_OWNERS_REMEMBERED, _READS_AT_ONCE = 1024, 20
_PAUSES = (0.1, 0.2, 0.4)  # seconds


class NewSize(NamedTuple):
    template: Sizes
    sizes: Sizes


class PodAdmission:
    def __init__(self, mirror: Mirror, reader: Reader, neighbourhood: Neighbourhood) -> None:
        self._mirror, self._reader, self._neighbourhood = mirror, reader, neighbourhood
        self._recent, self._lock = RecentAdmissions(), threading.Lock()
        self._beside = ThreadPoolExecutor(_READS_AT_ONCE)
        self._known_owner = lru_cache(_OWNERS_REMEMBERED)(lambda namespace, ref, _uids: reader.owner(namespace, ref))

    def size(self, namespace: str, body: Json, *, dry_run: bool) -> NewSize | None:
        snapshot = self._mirror.snapshot(namespace)
        if not snapshot.sizers:
            return None
        arrived, annotations = Pod.parse(body), body["metadata"].get("annotations", {})
        spec = next((sizer.spec for sizer in claimants(snapshot.sizers, arrived)), None)
        if not spec or not spec.sizes_new_pods or "kubernetes.io/config.mirror" in annotations:
            return None
        # We may see a pod twice, and the second time starts from the template again.
        pod = replace(arrived, sizes=with_defaults(arrived, original_sizes(arrived), snapshot.limit_rules))
        if TEMPLATE_ANNOTATION in annotations and not dry_run:
            with self._lock:
                self._recent.forget(namespace, arrived)
        sizes = self._decide(snapshot, pod, body, spec.qos_class, dry_run)
        return None if sizes is None else NewSize(pod.sizes, sizes)

    def note_created(self, body: Json) -> None:
        if self._recent:
            with self._lock:
                self._recent.note_created(body["metadata"]["namespace"], Pod.parse(body), time.monotonic())

    def _decide(self, known: Snapshot, pod: Pod, body: Json, tier: QosClass | None, dry_run: bool) -> Sizes | None:
        """A replacement can arrive before the quota has let go of the old pod. Its class is worth a short wait."""
        namespace, pauses = known.namespace, iter(_PAUSES)
        while True:
            read_at = time.monotonic()
            snapshot, owner = self._complete(known, pod, body, tier)
            nodes = [line for node in snapshot.neighbours for line in node_lines(node, snapshot)]
            shown = Ledger.shown((*snapshot.quotas, *snapshot.pod_counts, *nodes))
            with self._lock:
                ledger, counted = self._recent.expected(namespace, shown, read_at), owner.present if owner else 0
                lacking = (
                    owner.replicas - counted - self._recent.uncounted(namespace, owner.ref, counted) if owner else 0
                )
                placed = seated(pod, ledger, snapshot)
                sizes = size_new_pod(placed, snapshot.workload_of(pod), ledger, snapshot, max(lacking - 1, 0))
                admitted = placed if sizes is None else replace(placed, sizes=sizes)
                is_off_tier = sizes is not None and tier not in (None, qos_class(pod, sizes))
                pause = next(pauses, None) if is_off_tier and owner and lacking <= 1 else None
                if pause is None:
                    cost = admission_cost(placed, admitted.sizes, snapshot)
                    if cost and not dry_run and not shown.exceeded_by(cost):
                        self._recent.record(namespace, admitted, counted, shown, cost, time.monotonic())
                    return sizes
            time.sleep(pause)

    def _complete(
        self, snapshot: Snapshot, pod: Pod, body: Json, tier: QosClass | None
    ) -> tuple[Snapshot, Owner | None]:
        """Whatever is scarce is read afresh."""
        namespace, names = snapshot.namespace, sorted({line.name for line in (*snapshot.quotas, *snapshot.pod_counts)})
        quotas = [self._beside.submit(copy_context().run, self._reader.quota, namespace, name) for name in names]
        is_scarce = bool(quotas)
        owner: Owner | None = None
        if (ref := pod.controller) and _is_built_in(ref, body):
            uids = tuple(reference["uid"] for reference in body["metadata"]["ownerReferences"])
            owner = self._reader.owner(namespace, ref) if is_scarce else self._known_owner(namespace, ref, uids)
        owners = {owner.ref: owner} if owner else {}
        snapshot = with_quotas(snapshot, filter(None, (each.result() for each in quotas)))
        snapshot = replace(snapshot, owners=owners, nodes=self._reader.known_nodes())
        nodes = nodes_to_check(pod, tier, snapshot)
        nodes = nodes if len(nodes) * self._neighbourhood.reads_per_node <= _READS_AT_ONCE else []  # one will have room
        loads = {node: self._beside.submit(copy_context().run, self._neighbourhood.load_of, node) for node in nodes}
        snapshot = replace(snapshot, neighbours={node: load.result() for node, load in loads.items()})
        return snapshot, owner if is_scarce else None


def _is_built_in(ref: Ref, body: Json) -> bool:
    resource = POD_CREATORS.get(ref.kind)
    versions = {reference["apiVersion"] for reference in body["metadata"]["ownerReferences"]}
    return resource is not None and f"{resource.group}/{resource.version}" in versions
