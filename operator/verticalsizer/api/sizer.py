"""A VerticalSizer, or the VerticalSizerReport that stands for a ClusterVerticalSizer in one namespace."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from pydantic import ValidationError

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
    status: SizerStatus = field(default_factory=SizerStatus)
    stored: Mapping[Ref, StoredState] = field(default_factory=dict)  # The part of the status that decisions read.
    workload_count: int = 0
    pod_count: int = 0

    @property
    def is_inherited(self) -> bool:
        """Whether it stands for a cluster sizer."""
        return self.kind == REPORT_KIND

    @classmethod
    def parse(cls, body: Json) -> Self:
        metadata = body["metadata"]
        try:
            spec, spec_error = SizerSpec.model_validate(body["spec"]), ""
        except ValidationError as error:
            spec, spec_error = None, describe_error(error, body["spec"])
        parent_created = body.get("kind") == REPORT_KIND and metadata.get("annotations", {}).get(CREATED_ANNOTATION)
        sizer = cls(
            name=sizer_name(body),
            kind=body.get("kind", KIND),
            object_name=metadata["name"],
            uid=metadata.get("uid", ""),
            resource_version=metadata.get("resourceVersion", ""),
            generation=metadata.get("generation", 1),
            created=parse_time(parent_created or metadata.get("creationTimestamp")),
            selector=Selector.parse(body["spec"]["selector"]),
            spec=spec,
            spec_error=spec_error,
            written_spec=body["spec"],
        )
        return sizer.with_status(SizerStatus.read(body.get("status", {})))

    def with_status(self, status: SizerStatus) -> Self:
        is_current = status.observed_generation == self.generation
        entries: list[FormerWorkload | WorkloadStatus] = [*(status.former_workloads or ()), *status.workloads]
        return replace(
            self,
            status=status,
            stored={entry.ref: StoredState.of(entry, is_current=is_current) for entry in entries},
            workload_count=len(status.workloads),
            pod_count=sum(workload.pods or 0 for workload in status.workloads),
        )


def sizers_selecting(pod: Pod, sizers: Iterable[Sizer]) -> list[Sizer]:
    """Return the sizers that select a pod. The first owns it: the oldest, and a namespace's own before a cluster's."""
    if pod.annotations.ignore:
        return []
    matching = (sizer for sizer in sizers if sizer.selector.matches(pod.labels))
    return sorted(matching, key=lambda sizer: (sizer.is_inherited, sizer.created, sizer.name))
