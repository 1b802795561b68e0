"""Checks a plan against the API server, at the points where a watch that lags behind could do harm.

A write's own precondition covers only the object that is written.
"""

from collections.abc import Iterable, Sequence

from verticalsizer.api.sizer import Sizer
from verticalsizer.client.api import Api
from verticalsizer.client.api_resources import POD_CREATORS, PODS, SLICES
from verticalsizer.client.fresh_reads import get_if_present, list_metadata, read_quotas, replica_selector
from verticalsizer.client.namespace_records import with_quotas
from verticalsizer.client.watch_cache import WatchCache
from verticalsizer.client.writer import resource_of
from verticalsizer.kube.pod import Pod, controller_of
from verticalsizer.kube.resource_quota import Ledger, Quota, resize_cost
from verticalsizer.kube.sizes import UNBOUNDED
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.action import Resize


def sizers_with_all_slices(api: Api, cache: WatchCache, namespace: str) -> Sequence[Sizer]:
    """Read the slices if a status counts more than the cache has. Planning without them would lose their state."""
    sizers = cache.sizers(namespace)
    if all(len(sizer.slices) >= (sizer.status.slices or 0) for sizer in sizers):
        return sizers
    for body in api.items(SLICES.path(namespace)):
        cache.note_answer(SLICES, body)
    return cache.sizers(namespace)


def read_missing_owners(api: Api, cache: WatchCache, snapshot: Snapshot, absent: set[Ref]) -> bool:
    """Read the owners that the cache lacks, and return whether there was one. A pod can be seen before its owner.

    `absent` has the owners that are known not to exist, and is updated.
    """
    controllers = {pod.controller for pod in snapshot.pods if pod.controller and pod.is_active}
    missing = {ref for ref in controllers - snapshot.owners.keys() if ref.kind in POD_CREATORS}
    absent &= missing
    was_found = False
    for ref in missing - absent:
        if body := get_if_present(api, POD_CREATORS[ref.kind], snapshot.namespace, ref.name):
            cache.note_answer(POD_CREATORS[ref.kind], body)
            was_found = True
        else:
            absent.add(ref)
    return was_found


def present_quotas(api: Api, snapshot: Snapshot) -> tuple[Quota, ...]:
    return with_quotas(snapshot, read_quotas(api, snapshot)).quotas


def within_present_quota(api: Api, snapshot: Snapshot, resizes: Sequence[Resize]) -> list[Resize]:
    """Leave out the resizes that take quota which is no longer free."""
    if not any(amount > 0 for r in resizes for amount in resize_cost(snapshot.quotas, r.pod, r.sizes).values()):
        return list(resizes)
    quotas = present_quotas(api, snapshot)
    ledger, fitting = Ledger.from_status(quotas), []
    for resize in resizes:
        if not ledger.exceeded_by(extra := resize_cost(quotas, resize.pod, resize.sizes)):
            fitting.append(resize)
            ledger = ledger.minus(extra)
    return fitting


def has_lost_headroom(api: Api, snapshot: Snapshot) -> bool:
    """Whether some quota has less room than the plan counted on."""
    planned = {(quota.name, quota.key): quota.hard - quota.used for quota in snapshot.quotas}
    return any(q.hard - q.used < planned.get((q.name, q.key), UNBOUNDED) for q in present_quotas(api, snapshot))


def are_sizers_current(api: Api, namespace: str, sizers: Iterable[Sizer]) -> bool:
    """Whether none of these sizers has been edited or deleted. Someone who suspends one expects it to stop."""
    planned = {(resource_of(sizer), sizer.uid, sizer.generation) for sizer in sizers}
    present = {
        (resource, metadata["uid"], metadata["generation"])
        for resource in {resource for resource, _, _ in planned}
        for metadata in list_metadata(api, resource, namespace)
    }
    return planned <= present


def are_replicas_current(api: Api, cache: WatchCache, snapshot: Snapshot, pod: Pod) -> bool:
    """Whether the plan saw this pod's siblings as they are now. One of them may have just stopped being ready."""
    planned = {each.name: each for each in snapshot.pods if each.controller == pod.controller and not each.finished}
    for metadata in list_metadata(api, PODS, snapshot.namespace, replica_selector(pod.labels)):
        if controller_of(metadata) == pod.controller:
            sibling = planned.pop(metadata["name"], None)
            if not cache.knows(PODS, metadata) or (sibling and not cache.latest_version(snapshot.namespace, sibling)):
                return False
    return not planned
