"""Which sizer owns which pods, grouped by workload."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from verticalsizer.model.notes import Notes
from verticalsizer.model.pod import Pod, Ref
from verticalsizer.model.published import Published
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizer import Sizer
from verticalsizer.model.sizes import Sizes, of_container
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.spec import Spec
from verticalsizer.sizing.rules.template import as_created, original_sizes, template_of, unstarted

_RESTING_KINDS = ("CronJob", "Deployment", "StatefulSet", "DaemonSet", "Job")
_MOST_DONORS = 10
MOST_WORKLOADS, MOST_CONTAINERS = 1000, 2000  # of one sizer, whose status must stay one object


@dataclass(frozen=True, slots=True)
class Group:
    """The pods of one workload that one sizer owns."""

    sizer: Sizer
    spec: Spec
    workload: Ref
    pods: tuple[Pod, ...]  # live ones, oldest first
    newest: Pod  # the template, while the workload has no pod
    is_batch: bool
    ended: tuple[Pod, ...] = ()  # its finished pods, which may have failed
    notes: Notes = field(default_factory=Notes)
    declared: Collection[str] = ()  # the containers of its owner's template, where we can read that

    @property
    def has_learnt(self) -> bool:
        """Whether its notes differ from those in status."""
        return self.notes.written() != self.published.notes.written()

    @property
    def is_per_node(self) -> bool:
        return self.workload.kind == "DaemonSet"

    @property
    def published(self) -> Published:
        return self.sizer.published.get(self.workload) or Published()

    @property
    def managed(self) -> list[str]:
        names = {container.name: None for pod in (self.newest, *self.pods) for container in pod.long_running}
        return [name for name in names if self.spec.policies_for(name)]

    def with_pods(self, change: Callable[[Pod], Pod]) -> "Group":
        pods, ended = tuple(map(change, self.pods)), tuple(map(change, self.ended))
        return replace(self, pods=pods, ended=ended, newest=pods[-1] if pods else self.newest)

    def running_since(self, time: float) -> list[Pod]:
        return [pod for pod in self.pods if pod.phase == "Running" and pod.created <= time]


@dataclass(frozen=True, slots=True)
class Selection:
    groups: tuple[Group, ...]
    lost: Mapping[str, Mapping[Ref, str]]  # by sizer: the workloads in which an older sizer owns pods, and its name
    lookbacks: Mapping[Ref, int]  # how much history each workload needs
    refused: Mapping[str, Cause]  # by sizer: why it sizes none of its pods from their usage

    @property
    def detailed(self) -> set[Ref]:
        return {group.workload for group in self.groups if group.spec.needs_every_sample}


def claimants(sizers: Iterable[Sizer], pod: Pod) -> list[Sizer]:
    """The sizers that select a pod. The first one owns it."""
    if pod.annotations.ignore:
        return []
    return sorted(
        (s for s in sizers if s.selector.matches(pod.labels)), key=lambda s: (s.is_inherited, s.created, s.name)
    )


def newest_pods(snapshot: Snapshot) -> dict[Ref, Pod]:
    """Of each workload, finished ones included."""
    return {snapshot.workload_of(pod): pod for pod in sorted(snapshot.pods, key=lambda pod: (pod.created, pod.name))}


def _templates_at_rest(snapshot: Snapshot, running: Collection[Ref]) -> list[tuple[Ref, Pod]]:
    """A workload with no pod keeps its targets, which its next pod is created with."""
    last = newest_pods(snapshot)
    owners = {snapshot.top_of(ref): o for ref, o in snapshot.owners.items() if ref.kind == "ReplicaSet" and o.replicas}
    owners |= {
        ref: owner
        for ref, owner in snapshot.owners.items()
        if ref.kind in _RESTING_KINDS and (ref.kind != "Job" or (owner.replicas and not owner.controller))
    }
    return [
        (ref, replace(as_created(owner, last.get(ref), snapshot), labels=owner.template.labels))
        for ref, owner in owners.items()
        if ref not in running
    ]


def _just_failed(snapshot: Snapshot, running: Collection[Ref]) -> Iterator[tuple[Ref, Pod]]:
    """With no template to read, a workload is only its pods. The guards must still see how its last one ended."""
    failed = {snapshot.workload_of(pod): pod for pod in snapshot.pods if pod.phase == "Failed"}
    for ref, pod in failed.items():
        known = next((sizer.published[ref] for sizer in snapshot.sizers if ref in sizer.published), None)
        is_recent = any(state.has_just_ended(snapshot.taken_at) for state in pod.states.values())
        if known and is_recent and ref not in running and ref.kind not in _RESTING_KINDS and ref not in snapshot.owners:
            yield ref, unstarted(pod, original_sizes(pod, known.template))


def with_templates(group: Group, snapshot: Snapshot) -> Group:
    """Gives each pod the size that it would have without us."""
    known: dict[Hashable, Sizes] = {}

    def with_template(pod: Pod) -> Pod:
        recorded = tuple((name, *sizes.items()) for name, sizes in pod.original.items())
        alike = (pod.controller, pod.containers, tuple(pod.sizes.items()), tuple(pod.changed), recorded)
        if alike not in known:
            known[alike] = template_of(pod, snapshot, group.published.template)
        return replace(pod, template=known[alike])

    return replace(group, newest=replace(group.newest, template=group.newest.sizes)).with_pods(with_template)


def select(snapshot: Snapshot) -> Selection:
    live = sorted((pod for pod in snapshot.pods if pod.live), key=lambda pod: (pod.created, pod.name))
    candidates = [(snapshot.workload_of(pod), pod) for pod in live]
    running = {workload for workload, _ in candidates}
    candidates += [*_templates_at_rest(snapshot, running), *_just_failed(snapshot, running)]
    owned: dict[tuple[str, Ref], list[Pod]] = defaultdict(list)
    lost: dict[str, dict[Ref, str]] = defaultdict(dict)
    for workload, pod in candidates:
        if sizers := claimants(snapshot.sizers, pod):
            owned[sizers[0].name, workload].append(pod)
            for loser in (each for each in sizers[1:] if each.is_inherited == sizers[0].is_inherited):
                lost[loser.name][workload] = sizers[0].name
    by_name = {sizer.name: sizer for sizer in snapshot.sizers}
    ended: dict[Ref, list[Pod]] = defaultdict(list)
    for pod in snapshot.pods:
        if pod.finished:
            ended[snapshot.workload_of(pod)].append(pod)
    groups = []
    for (name, workload), pods in sorted(owned.items(), key=lambda item: item[0]):
        if spec := by_name[name].spec:
            is_batch = bool({workload.kind, (pods[-1].controller or workload).kind} & {"Job", "CronJob"})
            group = Group(by_name[name], spec, workload, tuple(pods) if workload in running else (), pods[-1], is_batch)
            owner = snapshot.owners.get(pods[-1].controller or workload)
            declared = tuple(owner.template.images) if owner else ()
            groups.append(replace(group, ended=tuple(ended[workload]), notes=group.published.notes, declared=declared))
    refused = _refused(snapshot.sizers, groups)
    sized = [group for group in groups if group.sizer.name not in refused]
    # A sizer that is past a limit reads no history. Its guards need none, so they still rescue.
    rescued = [group for group in groups if group.sizer.name in refused and _needs_guards(group)]
    wanted = [(ref, group.spec.lookback) for group in sized for ref in (group.workload, *_donors(group, snapshot))]
    return Selection((*sized, *rescued), lost, dict(sorted(wanted, key=lambda entry: entry[1])), refused)


def _needs_guards(group: Group) -> bool:
    states = (state for pod in (*group.pods, *group.ended) for state in pod.states.values())
    has_trouble = any(each.oom_killed or (each.last_run and each.last_run.exit_code) for each in states)
    is_unready = any(pod.phase == "Running" and pod.ready_since is None for pod in group.pods)
    return has_trouble or is_unready or bool(group.notes.raises or group.notes.restored)


def _refused(sizers: Iterable[Sizer], groups: Iterable[Group]) -> dict[str, Cause]:
    refused = {sizer.name: Cause(Reason.INVALID_SPEC, sizer.problem) for sizer in sizers if not sizer.spec}
    containers = Counter(group.sizer.name for group in groups for _ in group.managed)
    for name, workloads in Counter(group.sizer.name for group in groups).items():
        if workloads > MOST_WORKLOADS or containers[name] > MOST_CONTAINERS:
            refused[name] = Cause(
                Reason.TOO_MANY_WORKLOADS,
                f"It selects {workloads} workloads with {containers[name]} containers here, and a sizer takes "
                f"{MOST_WORKLOADS} with {MOST_CONTAINERS}. Until you split its selector among several sizers, it "
                "only rescues.",
            )
    return refused


def donors_of(group: Group, container: str, snapshot: Snapshot) -> list[tuple[Ref, str]]:
    """Containers of the same image, for one that states no request and has no history of its own."""
    pod = group.newest
    if container in group.published.measured or container not in pod.images:
        return []
    owner = snapshot.owners.get(pod.controller or group.workload)
    if of_container(container, owner.template.sizes if owner else original_sizes(pod, group.published.template)):
        return []
    alike = {
        (snapshot.workload_of(other), name)
        for other in snapshot.pods
        for name, image in other.images.items()
        if image == pod.images[container] and other.live
    }
    return sorted(entry for entry in alike if entry[0] != group.workload)[:_MOST_DONORS]


def _donors(group: Group, snapshot: Snapshot) -> list[Ref]:
    return [ref for container in group.managed for ref, _ in donors_of(group, container, snapshot)]
