"""Ties pod names to workloads. cAdvisor names no owner, so a past pod is known by the shape of its name alone."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from verticalsizer.kube.owner import Owner
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import PodNaming, Ref

_SAFE = "[bcdfghjklmnpqrstvwxz2456789]"  # the characters of hashes and random suffixes
_LONGEST_BASE, _SUFFIX = 58, 5  # `generateName` is cut to the first, and the second is added
_RANDOM = re.compile(f"{_SAFE}{{{_SUFFIX}}}")
_MINUTES = r"[23]\d{7}"  # a CronJob numbers its Jobs in minutes since 1970


class Middle(NamedTuple):
    """What stands between a fixed stem and the random suffix: in full, and where the name was cut."""

    whole: str
    cut: str


_NOTHING = Middle("", "")
_HASH = Middle(f"(?!{_MINUTES}-){_SAFE}{{6,10}}-", f"{_SAFE}{{0,10}}")
_RUN = Middle(f"{_MINUTES}-", r"\d{0,8}")
_INDEX = Middle(r"\d+-", r"\d+-")
_INDEXED_RUN = Middle(rf"{_MINUTES}-\d+-", r"\d{0,8}-\d+-")
_GENERATED_JOB = Middle(f"{_SAFE}{{{_SUFFIX}}}-", f"{_SAFE}{{0,{_SUFFIX}}}")


class Shape(NamedTuple):
    stem: str
    middle: Middle | None  # None for a stem and an ordinal

    def matches(self, name: str) -> bool:
        if self.middle is None:
            return name.removeprefix(self.stem).isdecimal()
        base, suffix = name[:-_SUFFIX], name[-_SUFFIX:]
        if not (_RANDOM.fullmatch(suffix) and base.startswith(self.stem)):
            return False
        middle = base.removeprefix(self.stem)
        return bool(
            re.fullmatch(self.middle.whole, middle)
            or (len(base) == _LONGEST_BASE and re.fullmatch(self.middle.cut, middle))
        )


class PodNames:
    """Built from every workload of the namespace, selected or not, since any of them can own a look-alike."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._present = {pod.name: snapshot.workload_of(pod) for pod in snapshot.pods}
        self._nodes = {pod.name: pod.node for pod in snapshot.pods}
        self._known_nodes, self._nodes_in_use = snapshot.nodes, set(self._nodes.values())
        self._containers: Counter[Ref] = Counter()
        self._shapes: dict[str, set[tuple[Shape, Ref]]] = defaultdict(set)
        self._prefixes: dict[Ref, set[str]] = defaultdict(set)
        for owner in snapshot.owners.values():
            self._add(snapshot.root_owner(owner.ref), _shapes_of_owner(owner))
        for pod in snapshot.pods:
            self._prefixes[self._present[pod.name]].add(pod.name)
            self._containers[self._present[pod.name]] += len(pod.long_running)
            if pod.controller and pod.controller not in snapshot.owners:
                self._add(self._present[pod.name], _shapes_like(pod))

    def is_present(self, name: str) -> bool:
        return name in self._present

    def node_of(self, name: str) -> str | None:
        return self._nodes.get(name)

    def is_node(self, name: str) -> bool:
        return name in self._known_nodes or name in self._nodes_in_use

    def containers_of(self, workload: Ref) -> int:
        return self._containers[workload]

    def containers(self) -> int:
        return self._containers.total()

    def is_most(self, workloads: Iterable[Ref]) -> bool:
        return 2 * sum(map(self.containers_of, workloads)) > self.containers()

    def workloads_of(self, name: str) -> set[Ref]:
        """More than one means that the name cannot tell."""
        if name in self._present:
            return {self._present[name]}
        candidates = (entry for length in range(1, len(name)) for entry in self._shapes.get(name[:length], ()))
        return {workload for shape, workload in candidates if shape.matches(name)}

    def prefixes_of(self, workload: Ref) -> list[str]:
        """The fewest prefixes that every pod name of the workload starts with."""
        prefixes: list[str] = []
        for prefix in sorted(self._prefixes[workload]):
            if not prefixes or not prefix.startswith(prefixes[-1]):
                prefixes.append(prefix)
        return prefixes

    def _add(self, workload: Ref, shapes: Iterator[Shape]) -> None:
        for shape in shapes:
            cut = shape if shape.middle is None else shape._replace(stem=shape.stem[:_LONGEST_BASE])
            self._shapes[cut.stem].add((cut, workload))
            self._prefixes[workload].add(cut.stem)


def _shapes_of_owner(owner: Owner) -> Iterator[Shape]:
    kind, name = owner.ref.traits, owner.ref.name
    if kind.pod_naming is PodNaming.ORDINAL:
        yield Shape(f"{name}-", None)
    elif kind.pod_naming is PodNaming.TEMPLATE_HASH:
        yield Shape(f"{name}-", _HASH)
    elif kind.pod_naming is PodNaming.SCHEDULED_TIME:
        yield Shape(f"{name}-", _INDEXED_RUN if owner.indexed else _RUN)
    elif owner.indexed:  # the Job's name is cut so that the index survives
        yield from (Shape(f"{name[: _LONGEST_BASE - digits - 2]}-", _INDEX) for digits in range(1, 6))
    else:
        yield Shape(f"{name}-", _NOTHING)
    if owner.controller and kind.is_revision and name.startswith(f"{owner.controller.name}-"):
        yield Shape(f"{owner.controller.name}-", _HASH)  # Argo Rollouts and others name theirs as a Deployment does
    if owner.controller and kind.is_batch and kind.creates_pods and owner.generate_name:
        yield Shape(owner.generate_name, _GENERATED_JOB)


def _shapes_like(pod: Pod) -> Iterator[Shape]:
    """For a controller that we do not know, the names of its present pods are the only pattern."""
    if pod.generate_name and (generated := Shape(pod.generate_name[:_LONGEST_BASE], _NOTHING)).matches(pod.name):
        yield generated
    elif numbered := re.fullmatch(r"(.+-)\d+", pod.name):
        yield Shape(numbered[1], None)
