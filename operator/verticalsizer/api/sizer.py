"""A VerticalSizer, or the VerticalSizerReport that stands for a ClusterVerticalSizer in one namespace."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Self

from pydantic import ValidationError

from verticalsizer.api.parsed_entries import ParsedEntry, parse_entries
from verticalsizer.api.slice import Slice
from verticalsizer.api.spec import SizerSpec, describe_error
from verticalsizer.api.status import SizerStatus, WorkloadStatus
from verticalsizer.api.status_stored import FormerWorkload, StoredState
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.selector import Selector
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.times import parse_time
from verticalsizer.kube.workload_kinds import Ref

GROUP, VERSION, PLURAL, KIND = "verticalsizer.io", "v1alpha1", "verticalsizers", "VerticalSizer"
CLUSTER_KIND, REPORT_KIND = "ClusterVerticalSizer", "VerticalSizerReport"
CREATED_ANNOTATION = "verticalsizer.io/created"  # On a report: when its cluster sizer was created.


def sizer_name(body: Json) -> str:
    """Return a name that is unique in the namespace, where a sizer and a report may have the same object name."""
    return f"{body['metadata']['name']} (cluster)" if body.get("kind") == REPORT_KIND else str(body["metadata"]["name"])


@dataclass(frozen=True, slots=True)
class Sizer:
    name: str
    kind: str
    object_name: str
    uid: str
    resource_version: str
    generation: int
    created: float
    selector: Selector
    # None if the spec is invalid. The sizer still owns its pods, so that a typo does not hand them to another sizer.
    spec: SizerSpec | None
    spec_error: str
    written_spec: Json
    # These four cover its slices too.
    status: SizerStatus = field(default_factory=SizerStatus)
    stored: Mapping[Ref, StoredState] = field(default_factory=dict)  # The part of the status that decisions read.
    workload_count: int = 0
    pod_count: int = 0
    # Where the entries are stored: in its own `status.workloads` and `status.formerWorkloads`, and in its slices.
    entries: tuple[ParsedEntry[WorkloadStatus], ...] = field(default=(), compare=False)
    former_entries: tuple[ParsedEntry[FormerWorkload], ...] = field(default=(), compare=False)
    slices: tuple[Slice, ...] = field(default=(), compare=False)

    @property
    def is_inherited(self) -> bool:
        """Whether it stands for a cluster sizer."""
        return self.kind == REPORT_KIND

    @classmethod
    def parse(cls, body: Json, earlier: "Sizer | None" = None) -> Self:
        """Parse it without its slices. The spec and each entry are taken from `earlier` if they have not changed."""
        metadata, written = body["metadata"], body.get("status") or {}
        if earlier and earlier.written_spec == body["spec"]:
            spec, spec_error, selector = earlier.spec, earlier.spec_error, earlier.selector
        else:
            (spec, spec_error), selector = _parse_spec(body["spec"]), Selector.parse(body["spec"]["selector"])

        entries = parse_entries(WorkloadStatus, written.get("workloads"), earlier.entries if earlier else ())
        written_former = written.get("formerWorkloads")
        former = parse_entries(FormerWorkload, written_former, earlier.former_entries if earlier else ())
        status = SizerStatus.read({**written, "workloads": [], "formerWorkloads": None})
        if written_former is not None:
            status = status.changed(former_workloads=[each.entry for each in former])

        parent_created = body.get("kind") == REPORT_KIND and metadata.get("annotations", {}).get(CREATED_ANNOTATION)
        sizer = cls(
            name=sizer_name(body),
            kind=body.get("kind", KIND),
            object_name=metadata["name"],
            uid=metadata.get("uid", ""),
            resource_version=metadata.get("resourceVersion", ""),
            generation=metadata.get("generation", 1),
            created=parse_time(parent_created or metadata.get("creationTimestamp")),
            selector=selector,
            spec=spec,
            spec_error=spec_error,
            written_spec=deepcopy(body["spec"]),  # The caller may edit the body and parse it again.
            status=status,
            entries=entries,
            former_entries=former,
        )
        return sizer._merged(())

    def with_status(self, status: SizerStatus) -> Self:
        """Return the sizer with this status, which has all of its entries."""
        entries = tuple(ParsedEntry(each) for each in status.workloads)
        former = tuple(ParsedEntry(each) for each in status.former_workloads or ())
        return replace(self, status=status.changed(slices=None), entries=entries, former_entries=former)._merged(())

    def with_slices(self, slices: Iterable[Slice]) -> Self:
        """Return the sizer with the entries of those slices that it owns, in place of any that it had before."""
        own = sorted((each for each in slices if each.owner_uid == self.uid), key=lambda each: (each.index, each.name))
        return self._merged(tuple(own)) if own or self.slices else self

    def _merged(self, slices: tuple[Slice, ...]) -> Self:
        """An interrupted write can leave an entry in two places. The first copy counts."""
        parts = [(self.status.observed_generation, self.entries), *((s.observed_generation, s.entries) for s in slices)]
        stored, workloads = {}, []
        for generation, entries in parts:
            is_current = generation == self.generation
            for each in entries:
                if each.ref not in stored:
                    stored[each.ref] = each.state(is_current=is_current)
                    workloads.append(each.entry)
        former = {each.ref: each.state(is_current=True) for each in self.former_entries}
        return replace(
            self,
            status=self.status.changed(workloads=workloads),
            stored=former | stored if former else stored,
            workload_count=len(workloads),
            pod_count=sum(workload.pods or 0 for workload in workloads),
            slices=slices,
        )


def _parse_spec(written: Json) -> tuple[SizerSpec | None, str]:
    try:
        return SizerSpec.model_validate(written), ""
    except ValidationError as error:
        return None, describe_error(error, written)


def sizers_selecting(pod: Pod, sizers: Iterable[Sizer]) -> list[Sizer]:
    """Return the sizers that select a pod. The first owns it: the oldest, and a namespace's own before a cluster's."""
    if pod.annotations.ignore:
        return []
    matching = (sizer for sizer in sizers if sizer.selector.matches(pod.labels))
    return sorted(matching, key=lambda sizer: (sizer.is_inherited, sizer.created, sizer.name))
