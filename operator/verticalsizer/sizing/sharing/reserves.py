"""The quota that pods not yet created will need, whether a sizer selects them or not."""

from collections import Counter
from dataclasses import replace

from verticalsizer.model.owner import Owner
from verticalsizer.model.pod import Pod
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.actions.creation import size_new_pod
from verticalsizer.sizing.groups import newest_pods
from verticalsizer.sizing.rules.admission import refusal_of_shape
from verticalsizer.sizing.rules.quota import Cost, Ledger, cost
from verticalsizer.sizing.rules.template import as_created
from verticalsizer.sizing.sharing.division import Awaited


def pods_to_come(snapshot: Snapshot) -> tuple[list[Awaited], list[Awaited]]:
    """The replicas that owners lack now, highest priority first, and the surge of each rollout that may start."""
    if not snapshot.quotas:
        return [], []
    siblings, live = newest_pods(snapshot), Counter(pod.controller for pod in snapshot.pods if pod.live)
    next_pods = {
        ref: as_created(owner, siblings.get(snapshot.top_of(ref)), snapshot)
        for ref, owner in snapshot.owners.items()
        if owner.replicas
    }
    missing, surges = [], []
    for ref in sorted(next_pods, key=lambda ref: (-next_pods[ref].priority, ref)):
        owner = snapshot.owners[ref]
        lacking = owner.replicas - live[ref] if owner.creates_pods else 0
        if (lacking > 0 or owner.surge) and (each := _least_cost(owner, next_pods[ref], snapshot)):
            missing += [Awaited([each], lacking)] if lacking > 0 else []
            surges += [Awaited([each], owner.surge)] if owner.surge else []
    return missing, surges


def _least_cost(owner: Owner, pod: Pod, snapshot: Snapshot) -> Cost | None:
    """At its template's size, or less where the webhook shrinks it. None for a pod that no room would help."""
    no_room = Ledger(dict.fromkeys((*snapshot.quotas, *snapshot.pod_counts), 0))
    pod, workload = replace(pod, node=None), snapshot.top_of(owner.ref)
    sizes = size_new_pod(pod, workload, no_room, snapshot) if snapshot.webhook_serving else None
    sizes = pod.sizes if sizes is None else sizes
    if refusal_of_shape(pod, sizes, snapshot.limit_rules, snapshot.quotas):
        return None
    return cost(snapshot.quotas, pod, sizes)
