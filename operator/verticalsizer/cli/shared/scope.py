"""Decides which sizers a command plans with: the cluster's, those from files, or one with default settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from verticalsizer.api.sizer import Sizer, sizer_name
from verticalsizer.kube.selector import Selector
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.workload_kinds import BARE_POD, KINDS, Ref
from verticalsizer.model.workload import Workload

DEFAULTS_NAME = "(defaults)"
_NEWEST = "9999-01-01T00:00:00Z"
_SHORT_NAMES = {kind.short_name: kind.name.lower() for kind in KINDS.values() if kind.short_name}


class WorkloadName(NamedTuple):
    """The name of a workload or of one of its pods, with or without a kind as kubectl accepts it."""

    kind: str  # In lower case, or empty.
    name: str

    @classmethod
    def parse(cls, written: str) -> Self:
        kind, _, name = written.rpartition("/")
        kind = kind.lower().partition(".")[0]
        return cls(_SHORT_NAMES.get(kind, kind), name)

    def matches(self, workload: Workload) -> bool:
        refs = (workload.ref, *(Ref(BARE_POD.name, pod.name) for pod in workload.pods))
        return any(r.name == self.name and self.kind in ("", r.kind.lower(), f"{r.kind.lower()}s") for r in refs)


@dataclass(frozen=True, slots=True)
class Scope:
    """The namespaces, sizers and workloads that the user asked a command about."""

    namespace: str  # Also the namespace of any sizer from a file that names none.
    everywhere: bool = False
    selector: Json | None = None
    from_files: Sequence[Json] = ()
    overrides: Json = field(default_factory=dict)  # Spec fields to override in each sizer that is shown.
    workload: WorkloadName | None = None

    @property
    def is_narrow(self) -> bool:
        """Whether some of a namespace's workloads may be left out of the output."""
        return bool(self.selector or self.from_files or self.workload)

    def namespace_of(self, body: Json) -> str:
        return str(body["metadata"].get("namespace", self.namespace))

    def sizers(self, namespace: str, in_cluster: Sequence[Json]) -> tuple[Sizer, ...]:
        """Return the namespace's sizers as they would be after `kubectl apply`.

        The cluster's other sizers are included too, because their workloads share the namespace's quota.
        """
        present = {sizer_name(body): body for body in in_cluster}
        given = {
            body["metadata"]["name"]: body["spec"] for body in self.from_files if self.namespace_of(body) == namespace
        }
        if not self.from_files:
            given = {name: body["spec"] for name, body in present.items()}
            given |= {DEFAULTS_NAME: {"selector": self.selector or {}}} if self.selector or not present else {}
        bodies = present | {
            name: _applied(name, {**spec, **self.overrides}, present.get(name)) for name, spec in given.items()
        }
        return tuple(map(Sizer.parse, bodies.values()))

    def shows(self, namespace: str, workload: Workload) -> bool:
        """Return whether the user asked about this workload, so that it belongs in the output."""
        return (not self.workload or self.workload.matches(workload)) and self.selects(namespace, workload)

    def selects(self, namespace: str, workload: Workload) -> bool:
        """Return whether the flags select this workload, whatever its name."""
        named = {body["metadata"]["name"] for body in self.from_files if self.namespace_of(body) == namespace}
        is_selected = any(
            Selector.parse(self.selector or {}).matches(pod.labels) for pod in (workload.newest, *workload.pods)
        )
        return is_selected and (not self.from_files or workload.key.sizer in named)


def _applied(name: str, spec: Json, present: Json | None) -> Json:
    if not present:
        return {"metadata": {"name": name, "creationTimestamp": _NEWEST}, "spec": spec}
    before, after = (Sizer.parse({"metadata": present["metadata"], "spec": each}) for each in (present["spec"], spec))
    generation = present["metadata"]["generation"] + (before.spec != after.spec)
    return {**present, "metadata": {**present["metadata"], "generation": generation}, "spec": spec}
