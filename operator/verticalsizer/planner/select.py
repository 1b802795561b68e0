"""The select stage: decides which sizer owns which pods, and groups those pods into workloads."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from verticalsizer.api.sizer import Sizer
from verticalsizer.kube.selector import SelectorIndex
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.usage import UsageQuery
from verticalsizer.model.workload import Workload
from verticalsizer.model.workload_inputs import WorkloadInputs
from verticalsizer.planner.ownership import Owned, Ownership, just_failed, ownership_of
from verticalsizer.planner.split_snapshot import objects_by_workload, shared_part, without_nodes_and_time
from verticalsizer.reasons import Cause, Reason
from verticalsizer.usage.borrow_from_same_image import ImageIndex

# The most that one sizer takes in a namespace. They bound the size of its status, and the history that we hold for it.
MAX_WORKLOADS, MAX_CONTAINERS = 10_000, 30_000


@dataclass(frozen=True, slots=True)
class Selection:
    sizers: Sequence[Sizer]
    workloads: Sequence[Workload]  # Ordered by their key.
    usage_query: UsageQuery
    overlaps: Mapping[str, Mapping[Ref, str]]  # By sizer: the workloads whose pods an older sizer owns, and its name.
    unusable: Mapping[str, Cause]  # By sizer: why it sizes none of its pods from their usage.
    inputs: Sequence[WorkloadInputs] = ()  # For each of the workloads.

    # What the next selection can reuse, and the sizers and namespace that it holds for.
    ownerships: Mapping[Ref, Ownership] = field(default_factory=dict)
    basis: object = None


def select(sizers: Sequence[Sizer], snapshot: Snapshot, earlier: Selection | None = None) -> Selection:
    """What is unchanged since the `earlier` selection is taken from it."""
    shared, by_name = shared_part(snapshot), {sizer.name: sizer for sizer in sizers}
    index = SelectorIndex((sizer.selector, sizer) for sizer in sizers)
    basis = without_nodes_and_time(shared), [(each.name, each.created, each.selector, each.spec) for each in sizers]
    known, has_same_basis = earlier.ownerships if earlier else {}, bool(earlier and earlier.basis == basis)

    ownerships, reusable = {}, {}
    for ref, objects in objects_by_workload(snapshot).items():
        failed, last = just_failed(ref, objects, sizers, snapshot.taken_at), known.get(ref)
        if last and has_same_basis and not failed and last.still_holds(objects, by_name):
            ownership = last
        else:
            ownership = ownership_of(ref, objects, failed, index, shared)
            ownership = ownership.sharing_with(last) if last else ownership
        ownerships[ref] = ownership
        if not failed:  # A failure counts only for a few minutes.
            reusable[ref] = ownership

    overlaps: dict[str, dict[Ref, str]] = defaultdict(dict)
    for ref, ownership in ownerships.items():
        for other, owner in ownership.overlaps.items():
            overlaps[other][ref] = owner

    # A sizer that selects too much reads no history. A rescue needs none, so it still makes those.
    owned = sorted((each for one in ownerships.values() for each in one.owned), key=lambda each: each.workload.key)
    unusable, images = _unusable_sizers(sizers, owned), ImageIndex(snapshot)
    inputs = []
    for workload, _, _, images_to_borrow_for in owned:
        sizer, ref = workload.key
        if sizer not in unusable or _may_need_rescue(workload):
            stand_ins = {name: images.others_running(image, ref) for name, image in images_to_borrow_for.items()}
            inputs.append(WorkloadInputs(workload, ownerships[ref].objects, stand_ins))
    query = _usage_query([each for each in inputs if each.workload.key.sizer not in unusable])
    return Selection(sizers, [each.workload for each in inputs], query, overlaps, unusable, inputs, reusable, basis)


def _unusable_sizers(sizers: Iterable[Sizer], owned: Sequence[Owned]) -> dict[str, Cause]:
    unusable = {sizer.name: Cause(Reason.INVALID_SPEC, sizer.spec_error) for sizer in sizers if not sizer.spec}
    containers: dict[str, int] = defaultdict(int)
    for each in owned:
        containers[each.workload.key.sizer] += each.containers
    for name, number in Counter(each.workload.key.sizer for each in owned).items():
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


def _usage_query(sized: Sequence[WorkloadInputs]) -> UsageQuery:
    """Ask for the history of each workload, and of those whose usage may stand in for it."""
    wanted = [(ref, each.workload.spec.lookback) for each in sized for ref in each.usage_refs]
    longest = dict(sorted(wanted, key=lambda entry: entry[1]))
    return UsageQuery(longest, {each.workload.ref for each in sized if each.workload.spec.needs_every_sample})
