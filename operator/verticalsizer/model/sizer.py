"""A VerticalSizer, or the VerticalSizerReport that stands for a ClusterVerticalSizer in one namespace."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from verticalsizer.model.clock import parse_time
from verticalsizer.model.pod import Ref
from verticalsizer.model.published import Published
from verticalsizer.model.selector import Selector
from verticalsizer.model.sizes import Json
from verticalsizer.model.spec import Spec
from verticalsizer.model.stored import UNREADABLE, readable_parts

GROUP, VERSION, PLURAL, KIND = "verticalsizer.io", "v1alpha1", "verticalsizers", "VerticalSizer"
CLUSTER_KIND, REPORT_KIND = "ClusterVerticalSizer", "VerticalSizerReport"
CREATED_ANNOTATION = "verticalsizer.io/created"  # on a report: when its cluster sizer was


def sizer_name(body: Json) -> str:
    """Unique in a namespace, where a sizer and a report may share a name."""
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
    spec: Spec | None  # a sizer with a wrong spec keeps its pods, so that a typo does not hand them to another
    written_spec: Json
    problem: str
    status: Json
    published: Mapping[Ref, Published]

    @property
    def is_inherited(self) -> bool:
        return self.kind == REPORT_KIND

    @classmethod
    def parse(cls, body: Json) -> Self:
        metadata, status = body["metadata"], body.get("status", {})
        try:
            spec, problem = Spec.parse(body["spec"]), ""
        except ValueError as error:
            spec, problem = None, str(error)
        inherited = body.get("kind") == REPORT_KIND and metadata.get("annotations", {}).get(CREATED_ANNOTATION)
        generation = metadata.get("generation", 1)
        try:
            published = _published(status, generation)
        except UNREADABLE:
            status = readable_parts(status)
            published = _published(status, generation)
        return cls(
            name=sizer_name(body),
            kind=body.get("kind", KIND),
            object_name=metadata["name"],
            resource_version=metadata.get("resourceVersion", ""),
            written_spec=body["spec"],
            uid=metadata.get("uid", ""),
            generation=generation,
            created=parse_time(inherited or metadata.get("creationTimestamp")),
            selector=Selector.parse(body["spec"]["selector"]),
            spec=spec,
            problem=problem,
            status=status,
            published=published,
        )


def _published(status: Json, generation: int) -> dict[Ref, Published]:
    is_current = status.get("observedGeneration") == generation
    entries = (*status.get("formerWorkloads", ()), *status.get("workloads", ()))
    return {Ref(each["kind"], each["name"]): Published.parse(each, is_current=is_current) for each in entries}
