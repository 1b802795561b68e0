"""A VerticalSizer object."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from verticalsizer.model.clock import parse_time
from verticalsizer.model.pod import Ref
from verticalsizer.model.reasons import CapReason
from verticalsizer.model.selector import Selector
from verticalsizer.model.sizes import Json, Sizes, parse_resources
from verticalsizer.model.spec import Spec

GROUP, VERSION, PLURAL, KIND = "verticalsizer.io", "v1alpha1", "verticalsizers", "VerticalSizer"


@dataclass(frozen=True, slots=True)
class Published:
    """A workload's targets, read back from status."""

    target: Sizes = field(default_factory=dict)
    free_of_quota: Sizes = field(default_factory=dict)  # the part of it that no quota held back

    @classmethod
    def parse(cls, workload: Json) -> Self:
        containers = workload.get("containers", ())
        target = {slot: n for c in containers for slot, n in parse_resources(c["name"], c.get("target")).items()}
        held = {
            (c["name"], cap["resource"])
            for c in containers
            for cap in c.get("cappedBy", ())
            if cap["reason"] == CapReason.RESOURCE_QUOTA
        }
        return cls(target, {slot: n for slot, n in target.items() if (slot.container, slot.resource) not in held})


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
    published: Mapping[Ref, Published]  # only what was made for this spec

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
            published={Ref(w["kind"], w["name"]): Published.parse(w) for w in workloads},
        )
