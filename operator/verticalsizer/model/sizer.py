"""A VerticalSizer object."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from verticalsizer.model.clock import parse_time
from verticalsizer.model.pod import Ref
from verticalsizer.model.published import Published
from verticalsizer.model.selector import Selector
from verticalsizer.model.sizes import Json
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
    published: Mapping[Ref, Published]

    @classmethod
    def parse(cls, body: Json) -> Self:
        metadata, status = body["metadata"], body.get("status", {})
        try:
            spec, problem = Spec.parse(body["spec"]), ""
        except ValueError as error:
            spec, problem = None, str(error)
        generation = metadata.get("generation", 1)
        is_current = status.get("observedGeneration") == generation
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
                Ref(w["kind"], w["name"]): Published.parse(w, is_current=is_current)
                for w in status.get("workloads", ())
            },
        )
