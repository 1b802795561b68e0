"""The quota that pods will need which do not exist yet, whether or not a sizer selects them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from verticalsizer.allocator.fair_share_algorithm import PendingPods
from verticalsizer.api.sizer import Sizer
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.pod_template import pod_from_template
from verticalsizer.kube.resize_rules import check_sizes
from verticalsizer.kube.resource_quota import Cost, Ledger, Quota, cost
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.new_pod_sizing.namespace_sizers import NamespaceSizers
from verticalsizer.new_pod_sizing.size_new_pod import NewPod, choose_sizes, consult_sizer


class FuturePods(NamedTuple):
    missing: Sequence[PendingPods] = ()  # The replicas that owners lack now, highest priority first.
    surges: Sequence[PendingPods] = ()  # The extra pods of each rollout that might start.


def future_pods(sizers: Sequence[Sizer], snapshot: Snapshot) -> FuturePods:
    """Nearly every Deployment has a surge, so each owner remembers what its next pod costs while nothing changes."""
    if not snapshot.quotas:
        return FuturePods()
    index, rules = NamespaceSizers(sizers), _without_headroom(snapshot)
    real_lines = dict(zip(rules.quotas, snapshot.quotas, strict=True))
    active = Counter(pod.controller for pod in snapshot.pods if pod.is_active)
    found = []
    for ref, owner in snapshot.owners.items():
        lacking = max(owner.replicas - active[ref], 0) if owner.creates_pods else 0
        if lacking or owner.surge:
            workload, memo = snapshot.root_owner(ref), owner.memo
            pod = memo.call(_next_pod, owner.template, snapshot.newest_pods.get(workload), rules)
            new = consult_sizer(index, snapshot, pod, workload, memo) if snapshot.webhook_serving else None
            if each := memo.call(_smallest_cost, pod, new, rules):
                found.append((-pod.priority, ref, [{real_lines[line]: n for line, n in each.items()}], lacking))
    found.sort(key=lambda entry: entry[:2])
    return FuturePods(
        missing=[PendingPods(costs, lacking) for _, _, costs, lacking in found if lacking],
        surges=[PendingPods(costs, surge) for _, ref, costs, _ in found if (surge := snapshot.owners[ref].surge)],
    )


def _without_headroom(snapshot: Snapshot) -> Snapshot:
    """Return only the namespace's rules for new pods, with every quota full. That does not change as pods come."""

    def full(lines: Sequence[Quota]) -> tuple[Quota, ...]:
        return tuple(line._replace(hard=0, used=0) for line in lines)

    return Snapshot(
        snapshot.namespace,
        quotas=full(snapshot.quotas),
        pod_counts=full(snapshot.pod_counts),
        limit_rules=snapshot.limit_rules,
    )


def _next_pod(template: Pod, sibling: Pod | None, rules: Snapshot) -> Pod:
    return replace(pod_from_template(template, sibling, rules.limit_rules), node=None)


def _smallest_cost(pod: Pod, new: NewPod | None, rules: Snapshot) -> Cost | None:
    """Return what the pod costs at its template's size, or less if the webhook shrinks it.

    Return None for a pod that would be rejected however much quota there is.
    """
    sizes = choose_sizes(new, rules, Ledger.from_status((*rules.quotas, *rules.pod_counts))) if new else None
    sizes = pod.sizes if sizes is None else sizes
    if check_sizes(pod, sizes, rules.limit_rules, rules.quotas):
        return None
    return cost(rules.quotas, pod, sizes)
