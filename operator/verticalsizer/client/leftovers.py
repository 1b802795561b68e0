"""Picks, from a namespace's finished pods, finished Jobs and old ReplicaSets, the few that can affect a size.

There can be thousands of them. The rest stay out of the snapshot, so that a reconcile does not pay for them.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from heapq import nlargest
from itertools import pairwise

from verticalsizer.kube.owner import Owner
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.workload_kinds import Ref

_LATEST_OF_A_WORKLOAD = 10
# A workload with no readable owner exists only through its pods, so its last failure must be seen without one.
_LATEST_FAILURES_OF_A_NAMESPACE = 50


def is_leftover(record: object) -> bool:
    if isinstance(record, Owner):
        return record.ref.traits.is_intermediate and not record.replicas and not record.present
    return isinstance(record, Pod) and record.finished


class Leftovers:
    """The leftovers that are worth keeping, by workload. Build it again when a leftover comes or goes."""

    def __init__(self, pods: Collection[Pod], owners: Mapping[Ref, Owner], live_owners: Mapping[Ref, Owner]) -> None:
        all_pods: dict[Ref, list[Pod]] = defaultdict(list)
        for pod in pods:
            if pod.controller:
                owner = owners.get(pod.controller) or live_owners.get(pod.controller)
                all_pods[owner.workload if owner else pod.controller].append(pod)
        all_owners: dict[Ref, list[Owner]] = defaultdict(list)
        for owner in owners.values():
            all_owners[owner.workload].append(owner)

        self._failures = _latest_failures(pods, _LATEST_FAILURES_OF_A_NAMESPACE)
        self._pods = {
            workload: [*nlargest(_LATEST_OF_A_WORKLOAD, own, _age), *_latest_failures(own, _LATEST_OF_A_WORKLOAD)]
            for workload, own in all_pods.items()
        }
        self._owners = {workload: _telling_owners(own) for workload, own in all_owners.items()}

    def pods_of(self, workloads: Iterable[Ref]) -> list[Pod]:
        return [*self._failures, *(pod for workload in workloads for pod in self._pods.get(workload, ()))]

    def owners_of(self, workloads: Iterable[Ref]) -> list[Owner]:
        return [owner for workload in workloads for owner in self._owners.get(workload, ())]


def _age(pod: Pod) -> tuple[float, str]:
    return pod.created, pod.name


def _latest_failures(pods: Collection[Pod], number: int) -> list[Pod]:
    """OOM kills are counted apart, so that a series of other failures cannot hide one."""
    killed, failed = [], []
    for pod in pods:
        if any(state.oom_killed for state in pod.states.values()):
            killed.append(pod)
        elif pod.refused_at or any(state.last_run and state.last_run.exit_code for state in pod.states.values()):
            failed.append(pod)
    return [pod for each in (killed, failed) for pod in nlargest(number, each, _last_activity)]


def _last_activity(pod: Pod) -> float:
    return max([pod.created, *(state.last_run.ended for state in pod.states.values() if state.last_run)])


def _telling_owners(owners: list[Owner]) -> list[Owner]:
    """The latest Jobs show how their pods were named. An old ReplicaSet shows only when the template's size changed."""
    owners = sorted(owners, key=lambda owner: (owner.created, owner.ref))
    if not owners[0].ref.traits.is_revision:
        return owners[-_LATEST_OF_A_WORKLOAD:]
    resized = (later for earlier, later in pairwise(owners) if later.template.sizes != earlier.template.sizes)
    return [owners[0], *resized]
