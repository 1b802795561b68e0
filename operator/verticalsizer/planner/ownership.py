"""Decides which sizers own the pods of one Deployment, StatefulSet or other workload."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from verticalsizer.api.sizer import Sizer, sizers_selecting
from verticalsizer.api.status_stored import StoredState
from verticalsizer.guards.registry import read_guard_states
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.pod_template import as_new_pod, next_pod, original_sizes
from verticalsizer.kube.selector import SelectorIndex
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.workload import Workload, WorkloadKey
from verticalsizer.model.workload_inputs import WorkloadObjects
from verticalsizer.usage.borrow_from_same_image import images_to_borrow_for


class Owned(NamedTuple):
    """The pods that one sizer owns, with what the select stage needs to know of them."""

    workload: Workload
    stored: StoredState | None  # As the sizer held it.
    containers: int  # How many are managed.
    images_to_borrow_for: Mapping[str, str]  # By container.


class Ownership(NamedTuple):
    objects: WorkloadObjects
    owned: Sequence[Owned]
    overlaps: Mapping[str, str]  # By sizer: the older sizer that owns pods which it selects.

    def still_holds(self, objects: WorkloadObjects, sizers: Mapping[str, Sizer]) -> bool:
        """Whether it would be worked out the same now, given the same selectors, specs and LimitRanges."""
        for each in self.owned:
            sizer, ref = each.workload.key
            if (stored := sizers[sizer].stored.get(ref)) is not each.stored and stored != each.stored:
                return False
        return objects == self.objects

    def sharing_with(self, earlier: "Ownership") -> "Ownership":
        """Take over the earlier workloads that are equal. The very same object compares at no cost from then on."""
        same = (next((e.workload for e in earlier.owned if e.workload == n.workload), n.workload) for n in self.owned)
        return self._replace(owned=[new._replace(workload=each) for new, each in zip(self.owned, same, strict=True)])


def ownership_of(
    ref: Ref, objects: WorkloadObjects, failed: Pod | None, index: SelectorIndex[Sizer], shared: Snapshot
) -> Ownership:
    """`failed` is the result of `just_failed`."""
    active = sorted((pod for pod in objects.pods if pod.is_active), key=lambda pod: (pod.created, pod.name))
    sizers: dict[str, Sizer] = {}
    pods_by_sizer: dict[str, list[Pod]] = defaultdict(list)
    overlaps: dict[str, str] = {}
    for pod in active or filter(None, (_next_pod_of_idle_owner(ref, objects, shared), failed)):
        if selecting := sizers_selecting(pod, index.candidates(pod.labels)):
            owner, *others = selecting
            sizers[owner.name] = owner
            pods_by_sizer[owner.name].append(pod)
            # A namespace's own sizer is meant to override a cluster sizer, so that is no overlap.
            overlaps |= {other.name: owner.name for other in others if other.is_inherited == owner.is_inherited}

    owned = []
    for name, pods in pods_by_sizer.items():
        if spec := sizers[name].spec:
            entry = sizers[name].stored.get(ref)
            # Only the webhook reads the stored need. It drifts with the samples, and must not cause a new plan.
            stored = replace(entry, need={}) if entry else StoredState()
            controller = objects.owners.get(pods[-1].controller or ref)
            workload = Workload(
                key=WorkloadKey(name, ref),
                spec=spec,
                pods=tuple(pods) if active else (),
                newest=pods[-1],
                stored=stored,
                guard_states=read_guard_states(stored.guards),
                finished=tuple(pod for pod in objects.pods if pod.finished),
                declared_containers=tuple(controller.template.images) if controller else (),
            )
            managed = workload.managed_containers
            owned.append(Owned(workload, entry, len(managed), images_to_borrow_for(workload, managed, controller)))
    return Ownership(objects, owned, overlaps)


def just_failed(ref: Ref, objects: WorkloadObjects, sizers: Collection[Sizer], now: float) -> Pod | None:
    """A workload with no readable template exists only through its pods. The guards must see how the last one ended."""
    if ref.traits.is_controller or any(pod.is_active for pod in objects.pods):
        return None
    pod = next((pod for pod in reversed(objects.pods) if pod.phase == "Failed"), None)
    if not pod or not any(state.has_just_ended(now) for state in pod.states.values()):
        return None
    stored = next((sizer.stored[ref] for sizer in sizers if ref in sizer.stored), None)
    return as_new_pod(pod, original_sizes(pod, stored.template)) if stored else None


def _next_pod_of_idle_owner(ref: Ref, objects: WorkloadObjects, shared: Snapshot) -> Pod | None:
    """A workload with no pod, such as a CronJob between runs, keeps its targets so that its next pod gets them."""
    owner = objects.owners.get(ref)
    if not owner or (ref.traits.is_intermediate and (not owner.replicas or owner.controller)):
        # A ReplicaSet stands for an owner whose template we cannot read, such as an Argo Rollout.
        revisions = (each for each in reversed(objects.owners.values()) if each.ref.traits.is_revision)
        owner = next((each for each in revisions if each.replicas and each.controller == ref), None)
    if not owner:
        return None
    newest = max(objects.pods, key=lambda pod: (pod.created, pod.name), default=None)
    return replace(next_pod(owner, newest, shared), labels=owner.template.labels)
