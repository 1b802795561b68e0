"""Decides which sizers a command plans with: the cluster's, those from files, or one with default settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from verticalsizer.api.sizer import Sizer, sizer_name
from verticalsizer.kube.selector import Selector
from verticalsizer.kube.sizes import Json
from verticalsizer.model.workload import Workload

DEFAULTS_NAME = "(defaults)"
_NEWEST = "9999-01-01T00:00:00Z"


@dataclass(frozen=True, slots=True)
class Scope:
    """The namespaces, sizers and workloads that the user asked a command about."""

    namespace: str  # Also the namespace of any sizer from a file that names none.
    everywhere: bool = False
    selector: Json | None = None
    from_files: Sequence[Json] = ()
    overrides: Json = field(default_factory=dict)  # Spec fields to override in each sizer that is shown.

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
        named = {body["metadata"]["name"] for body in self.from_files if self.namespace_of(body) == namespace}
        is_selected = any(
            Selector.parse(self.selector or {}).matches(pod.labels) for pod in (workload.newest, *workload.pods)
        )
        return is_selected and (not self.from_files or workload.key.sizer in named)


def _applied(name: str, spec: Json, present: Json | None) -> Json:
    if not present:
        return {"metadata": {"name": name, "creationTimestamp": _NEWEST}, "spec": spec}
    is_same = Sizer.parse(present).spec == Sizer.parse({**present, "spec": spec}).spec
    generation = present["metadata"]["generation"] + (not is_same)
    return {**present, "metadata": {**present["metadata"], "generation": generation}, "spec": spec}
