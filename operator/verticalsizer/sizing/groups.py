"""Which sizer owns which pods, grouped by workload."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from verticalsizer.model.pod import Pod, Ref
from verticalsizer.model.published import Published
from verticalsizer.model.sizer import Sizer
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.spec import Spec
from verticalsizer.sizing.rules.template import as_created

_RESTING_KINDS = ("CronJob", "Deployment", "StatefulSet", "DaemonSet")


@dataclass(frozen=True, slots=True)
class Group:
    """The pods of one workload that one sizer owns."""

    sizer: Sizer
    spec: Spec
    workload: Ref
    pods: tuple[Pod, ...]  # live ones, oldest first
    newest: Pod  # the template, while the workload has no pod
    is_batch: bool

    @property
    def published(self) -> Published:
        return self.sizer.published.get(self.workload, Published())

    @property
    def managed(self) -> list[str]:
        names = {container.name: None for pod in (self.newest, *self.pods) for container in pod.long_running}
        return [name for name in names if self.spec.policies_for(name)]

    def running_since(self, time: float) -> list[Pod]:
        return [pod for pod in self.pods if pod.phase == "Running" and pod.created <= time]


@dataclass(frozen=True, slots=True)
class Selection:
    groups: tuple[Group, ...]
    lost: Mapping[str, Mapping[Ref, str]]  # by sizer: the workloads in which an older sizer owns pods, and its name

    @property
    def lookbacks(self) -> dict[Ref, int]:
        """How much history each workload needs."""
        return {group.workload: group.spec.lookback for group in sorted(self.groups, key=lambda g: g.spec.lookback)}


def claimants(sizers: Iterable[Sizer], pod: Pod) -> list[Sizer]:
    """The sizers that select a pod. The first one owns it."""
    return sorted((s for s in sizers if s.selector.matches(pod.labels)), key=lambda s: (s.created, s.name))


def newest_pods(snapshot: Snapshot) -> dict[Ref, Pod]:
    """Of each workload, finished ones included."""
    return {snapshot.workload_of(pod): pod for pod in sorted(snapshot.pods, key=lambda pod: (pod.created, pod.name))}


def _templates_at_rest(snapshot: Snapshot, running: Collection[Ref]) -> list[tuple[Ref, Pod]]:
    """A workload with no pod keeps its targets, which its next pod is created with."""
    last = newest_pods(snapshot)
    owners = {snapshot.top_of(ref): o for ref, o in snapshot.owners.items() if ref.kind == "ReplicaSet" and o.replicas}
    owners |= {ref: owner for ref, owner in snapshot.owners.items() if ref.kind in _RESTING_KINDS}
    return [
        (ref, replace(as_created(owner, last.get(ref), snapshot), labels=owner.template.labels))
        for ref, owner in owners.items()
        if ref not in running
    ]


def select(snapshot: Snapshot) -> Selection:
    live = sorted((pod for pod in snapshot.pods if pod.live), key=lambda pod: (pod.created, pod.name))
    candidates = [(snapshot.workload_of(pod), pod) for pod in live]
    running = {workload for workload, _ in candidates}
    candidates += _templates_at_rest(snapshot, running)
    owned: dict[tuple[str, Ref], list[Pod]] = defaultdict(list)
    lost: dict[str, dict[Ref, str]] = defaultdict(dict)
    for workload, pod in candidates:
        if sizers := claimants(snapshot.sizers, pod):
            owned[sizers[0].name, workload].append(pod)
            for loser in sizers[1:]:
                lost[loser.name][workload] = sizers[0].name
    by_name = {sizer.name: sizer for sizer in snapshot.sizers}
    groups = []
    for (name, workload), pods in sorted(owned.items(), key=lambda item: item[0]):
        if spec := by_name[name].spec:
            is_batch = bool({workload.kind, (pods[-1].controller or workload).kind} & {"Job", "CronJob"})
            groups.append(
                Group(by_name[name], spec, workload, tuple(pods) if workload in running else (), pods[-1], is_batch)
            )
    return Selection(tuple(groups), lost)
