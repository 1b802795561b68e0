"""A VerticalSizer object."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from verticalsizer.model.clock import parse_time
from verticalsizer.model.pod import Ref
from verticalsizer.model.selector import Selector
from verticalsizer.model.sizes import Json, Sizes, parse_resources
from verticalsizer.model.spec import Spec

GROUP, VERSION, PLURAL, KIND = "verticalsizer.io", "v1alpha1", "verticalsizers", "VerticalSizer"


@dataclass(frozen=True, slots=True)
class Sizer:
    name: str
    uid: str
    generation: int
    created: float
    selector: Selector
    spec: Spec | None  # a sizer with a wrong spec keeps its pods, so that a typo does not hand them to another
    problem: str
    status: Json
    published: Mapping[Ref, Sizes]  # the targets in status, if they were made for this spec

    @classmethod
    def parse(cls, body: Json) -> Self:
        metadata, status = body["metadata"], body.get("status", {})
        try:
            spec, problem = Spec.parse(body["spec"]), ""
        except ValueError as error:
            spec, problem = None, str(error)
        generation = metadata.get("generation", 1)
        workloads = status.get("workloads", ()) if status.get("observedGeneration") == generation else ()
        return cls(
            name=metadata["name"],
            uid=metadata.get("uid", ""),
            generation=generation,
            created=parse_time(metadata.get("creationTimestamp")),
            selector=Selector.parse(body["spec"]["selector"]),
            spec=spec,
            problem=problem,
            status=status,
            published={
                Ref(workload["kind"], workload["name"]): {
                    slot: amount
                    for container in workload.get("containers", ())
                    for slot, amount in parse_resources(container["name"], container.get("target")).items()
                }
                for workload in workloads
            },
        )
