"""The size of a pod that is being created."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from verticalsizer.api.sizer import Sizer
from verticalsizer.api.spec import SizerSpec
from verticalsizer.api.status_stored import StoredState
from verticalsizer.guards.registry import collect_new_pod_constraints, read_guard_states, why_advice_only
from verticalsizer.kube.memo import Memo
from verticalsizer.kube.pod import Pod, QosClass
from verticalsizer.kube.qos import qos_class
from verticalsizer.kube.quantity import CORE
from verticalsizer.kube.resource_quota import Ledger
from verticalsizer.kube.sizes import Sizes, Slot, of_container
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.constraint import Constraint, Effect
from verticalsizer.model.recommendation import Range, SizeBounds
from verticalsizer.model.workload import Workload, WorkloadKey
from verticalsizer.new_pod_sizing.candidate_sizes import candidate_sizes
from verticalsizer.new_pod_sizing.namespace_sizers import NamespaceSizers, indexed
from verticalsizer.new_pod_sizing.quota_fit import within_quota
from verticalsizer.recommender.inputs import needs_whole_cores
from verticalsizer.recommender.qos_class import sized_for_creation, why_not_guaranteed

_NO_SIZERS = NamespaceSizers(())


class NewPod(NamedTuple):
    """A pod that is being created, with all that its sizer and the guards have to say about it."""

    workload: Workload  # Its `newest` is the pod.
    constraints: Sequence[Constraint]


def size_new_pod(
    sizers: Sequence[Sizer] | NamespaceSizers,
    snapshot: Snapshot,
    pod: Pod,
    ref: Ref,
    ledger: Ledger,
    siblings_to_come: int = 0,
) -> Sizes | None:
    """Return the sizes to create the pod with, or None if it has no target.

    `pod` has its template's sizes, and keeps them if no other size would be admitted. `siblings_to_come` is how many
    more pods its owner is about to create.
    """
    index = sizers if isinstance(sizers, NamespaceSizers) else indexed(snapshot.namespace, sizers)
    new = consult_sizer(index, snapshot, pod, ref, Memo())
    return choose_sizes(new, snapshot, ledger, siblings_to_come, index) if new else None


def consult_sizer(sizers: NamespaceSizers, snapshot: Snapshot, pod: Pod, ref: Ref, memo: Memo) -> NewPod | None:
    """Gather the pod's stored targets and the guards' constraints. Return None if we leave the pod alone."""
    sizer = sizers.owner_of(pod)
    if not sizer or not sizer.spec or pod.pod_level:
        return None
    workload = memo.call(_workload_of, pod, WorkloadKey(sizer.name, ref), sizer.spec, sizer.stored.get(ref))
    if workload.stored.advice_only or why_advice_only(workload, snapshot):
        return None
    if not workload.stored.containers:
        workload = replace(workload, stored=_targets_of_same_image(pod, sizer, sizer.spec, sizers))
    return NewPod(workload, collect_new_pod_constraints(workload, snapshot))


def _workload_of(pod: Pod, key: WorkloadKey, spec: SizerSpec, stored: StoredState | None) -> Workload:
    stored = stored or StoredState()
    return Workload(key, spec, (), replace(pod, template=pod.sizes), stored, read_guard_states(stored.guards))


def choose_sizes(
    new: NewPod, snapshot: Snapshot, ledger: Ledger, siblings_to_come: int = 0, sizers: NamespaceSizers = _NO_SIZERS
) -> Sizes | None:
    """Return the best sizes that would be admitted, or None if there is no target.

    Of the snapshot this reads only the quotas, the LimitRanges, and the load of the pod's node if it has one.
    """
    workload, constraints = new
    pod, spec = workload.newest, workload.spec
    effects = {constraint.effect for constraint in constraints}
    if Effect.USE_TEMPLATE in effects:
        return pod.sizes
    if not workload.stored.containers:
        return None

    # If the class that the sizer names cannot be admitted, the pod is sized in its own class.
    own_class = qos_class(pod, pod.sizes)
    for qos in dict.fromkeys((spec.qos_class or own_class, own_class)):
        if qos is QosClass.GUARANTEED and (
            not _is_guaranteed(workload.stored.target) or why_not_guaranteed(constraints)
        ):
            continue
        for candidate in candidate_sizes(workload, qos, constraints, snapshot):
            target = sized_for_creation(pod, candidate, qos, spec, constraints, snapshot)
            bounds = SizeBounds(
                pod, qos, {slot: Range(0, None, _unit(pod, slot, qos, spec)) for slot in target}, need={}
            )
            if not bounds.allows(target, snapshot):
                continue
            reserves = _NO_SIZERS if Effect.RESCUE in effects else sizers  # A rescue leaves no quota for others.
            sizes = within_quota(target, bounds, ledger, siblings_to_come, reserves, snapshot)
            if sizes is not None and (sizes is target or bounds.allows(sizes, snapshot)):
                return sizes
    return pod.sizes


def _targets_of_same_image(pod: Pod, sizer: Sizer, spec: SizerSpec, sizers: NamespaceSizers) -> StoredState:
    """For a workload that has no target yet: a container with no resources gets the targets of the same image."""
    target: dict[Slot, int] = {}
    for name, image in pod.images.items():
        if not of_container(name, pod.sizes):
            highest = sizers.targets_of_image(sizer, image, spec.policies_for(name))
            target |= {Slot(name, *dimension): amount for dimension, amount in highest.items()}
    return StoredState(containers=frozenset(slot.container for slot in target), target=target)


def _is_guaranteed(target: Sizes) -> bool:
    return bool(target) and all(target.get(slot.request) == target.get(slot.limit) for slot in target)


def _unit(pod: Pod, slot: Slot, qos: QosClass, spec: SizerSpec) -> int:
    policy = spec.managed(slot.container).get(slot.resource)
    return CORE if policy and needs_whole_cores(policy, pod, slot, qos) else slot.resource.unit
