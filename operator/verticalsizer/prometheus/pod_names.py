"""Maps pod names to workloads.

cAdvisor's series do not name a pod's owner, so a pod that no longer exists is recognized only by the pattern of its
name.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from verticalsizer.kube.owner import Owner
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import PodNaming, Ref

_RANDOM_CHAR = "[bcdfghjklmnpqrstvwxz2456789]"  # The characters that Kubernetes uses in hashes and random suffixes.
# Kubernetes truncates `generateName` to the first length, and appends a random suffix of the second.
_MAX_BASE_LENGTH, _SUFFIX_LENGTH = 58, 5
_RANDOM = re.compile(f"{_RANDOM_CHAR}{{{_SUFFIX_LENGTH}}}")
_MINUTES = r"[23]\d{7}"  # A CronJob names its Jobs after their scheduled time, in minutes since 1970.


class MiddlePattern(NamedTuple):
    """Regular expressions for the part of a pod's name between its fixed stem and its random suffix."""

    whole: str  # It matches the part in full.
    cut: str  # It matches what is left of the part in a name that was truncated.


_NOTHING = MiddlePattern("", "")
_HASH = MiddlePattern(f"(?!{_MINUTES}-){_RANDOM_CHAR}{{6,10}}-", f"{_RANDOM_CHAR}{{0,10}}")
_RUN = MiddlePattern(f"{_MINUTES}-", r"\d{0,8}")
_INDEX = MiddlePattern(r"\d+-", r"\d+-")
_INDEXED_RUN = MiddlePattern(rf"{_MINUTES}-\d+-", r"\d{0,8}-\d+-")
_GENERATED_JOB = MiddlePattern(f"{_RANDOM_CHAR}{{{_SUFFIX_LENGTH}}}-", f"{_RANDOM_CHAR}{{0,{_SUFFIX_LENGTH}}}")


class NamePattern(NamedTuple):
    """A pattern of pod names: a fixed stem, followed by a middle part and a random suffix, or by an ordinal."""

    stem: str
    middle: MiddlePattern | None  # It is None if an ordinal follows the stem, as in a StatefulSet.

    def matches(self, name: str) -> bool:
        if self.middle is None:
            return name.removeprefix(self.stem).isdecimal()
        base, suffix = name[:-_SUFFIX_LENGTH], name[-_SUFFIX_LENGTH:]
        if not (_RANDOM.fullmatch(suffix) and base.startswith(self.stem)):
            return False
        middle = base.removeprefix(self.stem)
        return bool(
            re.fullmatch(self.middle.whole, middle)
            or (len(base) == _MAX_BASE_LENGTH and re.fullmatch(self.middle.cut, middle))
        )


class PodNames:
    """Finds the workload that a present or past pod belongs to, from the pod's name.

    It is built from every workload in the namespace, even those that no sizer selects, because any of them may own pods
    with similar names.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self._present = {pod.name: snapshot.workload_of(pod) for pod in snapshot.pods}
        self._nodes = {pod.name: pod.node for pod in snapshot.pods}
        self._known_nodes, self._nodes_in_use = snapshot.nodes, set(self._nodes.values())
        self._containers: Counter[Ref] = Counter()
        self._shapes: dict[str, set[tuple[NamePattern, Ref]]] = defaultdict(set)
        self._prefixes: dict[Ref, set[str]] = defaultdict(set)
        for owner in snapshot.owners.values():
            self._add(snapshot.root_owner(owner.ref), _shapes_of_owner(owner))
        for pod in snapshot.pods:
            self._prefixes[self._present[pod.name]].add(pod.name)
            self._containers[self._present[pod.name]] += len(pod.long_running)
            if pod.controller and pod.controller not in snapshot.owners:
                self._add(self._present[pod.name], _shapes_like(pod))

    def is_present(self, name: str) -> bool:
        """Whether a pod of this name exists now."""
        return name in self._present

    def node_of(self, name: str) -> str | None:
        return self._nodes.get(name)

    def is_node(self, name: str) -> bool:
        """Whether a node of this name exists now, or a present pod is assigned to it."""
        return name in self._known_nodes or name in self._nodes_in_use

    def containers_of(self, workload: Ref) -> int:
        """Return the number of containers in the workload's present pods, not counting plain init containers."""
        return self._containers[workload]

    def containers(self) -> int:
        """Return the number of containers in the whole namespace, not counting plain init containers."""
        return self._containers.total()

    def cover_most_containers(self, workloads: Iterable[Ref]) -> bool:
        """Whether these workloads have more than half of the namespace's containers."""
        return 2 * sum(map(self.containers_of, workloads)) > self.containers()

    def workloads_of(self, name: str) -> set[Ref]:
        """Return the workloads that a pod of this name could belong to. More than one means that it is ambiguous."""
        if name in self._present:
            return {self._present[name]}
        candidates = (entry for length in range(1, len(name)) for entry in self._shapes.get(name[:length], ()))
        return {workload for shape, workload in candidates if shape.matches(name)}

    def prefixes_of(self, workload: Ref) -> list[str]:
        """Return the fewest prefixes that together cover every pod name of the workload."""
        prefixes: list[str] = []
        for prefix in sorted(self._prefixes[workload]):
            if not prefixes or not prefix.startswith(prefixes[-1]):
                prefixes.append(prefix)
        return prefixes

    def _add(self, workload: Ref, shapes: Iterator[NamePattern]) -> None:
        for shape in shapes:
            cut = shape if shape.middle is None else shape._replace(stem=shape.stem[:_MAX_BASE_LENGTH])
            self._shapes[cut.stem].add((cut, workload))
            self._prefixes[workload].add(cut.stem)


def _shapes_of_owner(owner: Owner) -> Iterator[NamePattern]:
    """Yield the patterns of the names that a built-in controller gives its pods."""
    kind, name = owner.ref.traits, owner.ref.name
    if kind.pod_naming is PodNaming.ORDINAL:
        yield NamePattern(f"{name}-", None)
    elif kind.pod_naming is PodNaming.TEMPLATE_HASH:
        yield NamePattern(f"{name}-", _HASH)
    elif kind.pod_naming is PodNaming.SCHEDULED_TIME:
        yield NamePattern(f"{name}-", _INDEXED_RUN if owner.indexed else _RUN)
    elif owner.indexed:  # Kubernetes truncates the Job's name, so that the index always fits.
        yield from (NamePattern(f"{name[: _MAX_BASE_LENGTH - digits - 2]}-", _INDEX) for digits in range(1, 6))
    else:
        yield NamePattern(f"{name}-", _NOTHING)
    if owner.controller and kind.is_revision and name.startswith(f"{owner.controller.name}-"):
        # Argo Rollouts and other controllers name their ReplicaSets as a Deployment does.
        yield NamePattern(f"{owner.controller.name}-", _HASH)
    if owner.controller and kind.is_batch and kind.creates_pods and owner.generate_name:
        yield NamePattern(owner.generate_name, _GENERATED_JOB)


def _shapes_like(pod: Pod) -> Iterator[NamePattern]:
    """Yield the pattern that this pod's name follows. For an unknown kind of controller, we have no other clue."""
    if pod.generate_name and (generated := NamePattern(pod.generate_name[:_MAX_BASE_LENGTH], _NOTHING)).matches(
        pod.name
    ):
        yield generated
    elif numbered := re.fullmatch(r"(.+-)\d+", pod.name):
        yield NamePattern(numbered[1], None)
