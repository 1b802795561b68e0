"""The select stage: decides which sizer owns which pods, and groups those pods into workloads."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from verticalsizer.api.sizer import Sizer, sizers_selecting
from verticalsizer.api.status_stored import StoredState
from verticalsizer.guards.registry import read_guard_states
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.pod_template import as_new_pod, next_pod, original_sizes
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.usage import UsageQuery
from verticalsizer.model.workload import Workload, WorkloadKey
from verticalsizer.reasons import Cause, Reason
from verticalsizer.usage.borrow_from_same_image import containers_with_same_image

# A sizer's status is one object, which must stay below the size limit of etcd.
MAX_WORKLOADS, MAX_CONTAINERS = 1000, 2000


@dataclass(frozen=True, slots=True)
class Selection:
    sizers: Sequence[Sizer]
    workloads: Sequence[Workload]
    usage_query: UsageQuery
    overlaps: Mapping[str, Mapping[Ref, str]]  # By sizer: the workloads whose pods an older sizer owns, and its name.
    unusable: Mapping[str, Cause]  # By sizer: why it sizes none of its pods from their usage.


def select(sizers: Sequence[Sizer], snapshot: Snapshot) -> Selection:
    active = sorted((pod for pod in snapshot.pods if pod.is_active), key=lambda pod: (pod.created, pod.name))
    candidates = [(snapshot.workload_of(pod), pod) for pod in active]
    running = {ref for ref, _ in candidates}
    candidates += [*_next_pods_of_idle_owners(running, snapshot), *_just_failed(running, sizers, snapshot)]

    owned: dict[WorkloadKey, list[Pod]] = defaultdict(list)
    overlaps: dict[str, dict[Ref, str]] = defaultdict(dict)
    for ref, pod in candidates:
        if selecting := sizers_selecting(pod, sizers):
            owner, *others = selecting
            owned[WorkloadKey(owner.name, ref)].append(pod)
            # A namespace's own sizer is meant to override a cluster sizer, so that is no overlap.
            for other in (each for each in others if each.is_inherited == owner.is_inherited):
                overlaps[other.name][ref] = owner.name

    finished: dict[Ref, list[Pod]] = defaultdict(list)
    for pod in snapshot.pods:
        if pod.finished:
            finished[snapshot.workload_of(pod)].append(pod)

    workloads, by_name = [], {sizer.name: sizer for sizer in sizers}
    for key in sorted(owned):
        sizer, pods = by_name[key.sizer], owned[key]
        if sizer.spec:
            stored = sizer.stored.get(key.ref) or StoredState()
            controller = snapshot.owners.get(pods[-1].controller or key.ref)
            workload = Workload(
                key=key,
                spec=sizer.spec,
                pods=tuple(pods) if key.ref in running else (),
                newest=pods[-1],
                stored=stored,
                guard_states=read_guard_states(stored.guards),
                finished=tuple(finished[key.ref]),
                declared_containers=tuple(controller.template.images) if controller else (),
            )
            workloads.append(workload)

    # A sizer that selects too much reads no history. A rescue needs none, so it still makes those.
    unusable = _unusable_sizers(sizers, workloads)
    sized = [each for each in workloads if each.key.sizer not in unusable]
    rescued = [each for each in workloads if each.key.sizer in unusable and _may_need_rescue(each)]
    return Selection(sizers, (*sized, *rescued), _usage_query(sized, snapshot), overlaps, unusable)


def _next_pods_of_idle_owners(running: Collection[Ref], snapshot: Snapshot) -> Iterator[tuple[Ref, Pod]]:
    """A workload with no pod, such as a CronJob between runs, keeps its targets so that its next pod gets them."""
    # A ReplicaSet stands for an owner whose template we cannot read, such as an Argo Rollout.
    owners = {snapshot.root_owner(r): o for r, o in snapshot.owners.items() if r.traits.is_revision and o.replicas}
    for ref, owner in snapshot.owners.items():
        is_own_workload = not ref.traits.is_intermediate or (owner.replicas and not owner.controller)
        if is_own_workload:
            owners[ref] = owner
    for ref, owner in owners.items():
        if ref not in running:
            yield ref, replace(next_pod(owner, snapshot.newest_pods.get(ref), snapshot), labels=owner.template.labels)


def _just_failed(running: Collection[Ref], sizers: Sequence[Sizer], snapshot: Snapshot) -> Iterator[tuple[Ref, Pod]]:
    """A workload with no readable template exists only through its pods. The guards must see how the last one ended."""
    failed = {snapshot.workload_of(pod): pod for pod in snapshot.pods if pod.phase == "Failed"}
    for ref, pod in failed.items():
        stored = next((sizer.stored[ref] for sizer in sizers if ref in sizer.stored), None)
        is_recent = any(state.has_just_ended(snapshot.taken_at) for state in pod.states.values())
        if stored and is_recent and ref not in running and not ref.traits.is_controller:
            yield ref, as_new_pod(pod, original_sizes(pod, stored.template))


def _unusable_sizers(sizers: Iterable[Sizer], workloads: Iterable[Workload]) -> dict[str, Cause]:
    unusable = {sizer.name: Cause(Reason.INVALID_SPEC, sizer.spec_error) for sizer in sizers if not sizer.spec}
    containers = Counter(workload.key.sizer for workload in workloads for _ in workload.managed_containers)
    for name, number in Counter(workload.key.sizer for workload in workloads).items():
        if number > MAX_WORKLOADS or containers[name] > MAX_CONTAINERS:
            unusable[name] = Cause(
                Reason.TOO_MANY_WORKLOADS,
                f"It selects {number} workloads with {containers[name]} containers here, and a sizer takes "
                f"{MAX_WORKLOADS} with {MAX_CONTAINERS}",
                "Until you split its selector among several sizers, it only rescues.",
            )
    return unusable


def _may_need_rescue(workload: Workload) -> bool:
    states = (state for pod in (*workload.pods, *workload.finished) for state in pod.states.values())
    has_failed = any(each.oom_killed or (each.last_run and each.last_run.exit_code) for each in states)
    is_unready = any(pod.phase == "Running" and pod.ready_since is None for pod in workload.pods)
    return has_failed or is_unready or any(state.needs_rescue for state in workload.guard_states.values())


def _usage_query(workloads: Sequence[Workload], snapshot: Snapshot) -> UsageQuery:
    """Ask for the history of each workload, and of those whose usage may stand in for it."""
    wanted = []
    for workload in workloads:
        alike = [
            ref
            for name in workload.managed_containers
            for ref, _ in containers_with_same_image(workload, name, snapshot)
        ]
        wanted += [(ref, workload.spec.lookback) for ref in (workload.ref, *alike)]
    longest = dict(sorted(wanted, key=lambda entry: entry[1]))
    return UsageQuery(longest, {workload.ref for workload in workloads if workload.spec.needs_every_sample})
