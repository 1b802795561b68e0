"""The quota that pods will need which do not exist yet, whether or not a sizer selects them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from verticalsizer.allocator.fair_share_algorithm import PendingPods
from verticalsizer.api.sizer import Sizer
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.pod_template import next_pod
from verticalsizer.kube.resize_rules import check_sizes
from verticalsizer.kube.resource_quota import Cost, Ledger, cost
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.new_pod_sizing.size_new_pod import size_new_pod


class FuturePods(NamedTuple):
    missing: Sequence[PendingPods] = ()  # The replicas that owners lack now, highest priority first.
    surges: Sequence[PendingPods] = ()  # The extra pods of each rollout that might start.


def future_pods(sizers: Sequence[Sizer], snapshot: Snapshot) -> FuturePods:
    if not snapshot.quotas:
        return FuturePods()
    active = Counter(pod.controller for pod in snapshot.pods if pod.is_active)
    lacking = {
        ref: max(owner.replicas - active[ref], 0) if owner.creates_pods else 0 for ref, owner in snapshot.owners.items()
    }
    next_pods = {
        ref: next_pod(owner, snapshot.newest_pods.get(snapshot.root_owner(ref)), snapshot)
        for ref, owner in snapshot.owners.items()
        if lacking[ref] or owner.surge
    }
    missing, surges = [], []
    for ref in sorted(next_pods, key=lambda ref: (-next_pods[ref].priority, ref)):
        if each := _smallest_cost(next_pods[ref], snapshot.root_owner(ref), sizers, snapshot):
            missing += [PendingPods([each], lacking[ref])] if lacking[ref] else []
            surges += [PendingPods([each], surge)] if (surge := snapshot.owners[ref].surge) else []
    return FuturePods(missing, surges)


def _smallest_cost(pod: Pod, workload: Ref, sizers: Sequence[Sizer], snapshot: Snapshot) -> Cost | None:
    """Return what the pod costs at its template's size, or less if the webhook shrinks it.

    Return None for a pod that would be rejected however much quota there is.
    """
    pod, sizes = replace(pod, node=None), None
    if snapshot.webhook_serving:
        no_headroom = Ledger(dict.fromkeys((*snapshot.quotas, *snapshot.pod_counts), 0))
        sizes = size_new_pod(sizers, snapshot, pod, workload, no_headroom)
    sizes = pod.sizes if sizes is None else sizes
    if check_sizes(pod, sizes, snapshot.limit_rules, snapshot.quotas):
        return None
    return cost(snapshot.quotas, pod, sizes)
