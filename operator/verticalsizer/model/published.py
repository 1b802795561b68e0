"""What a sizer's status says of a workload. It is all that the webhook, or a restarted operator, knows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from verticalsizer.model.clock import format_time, parse_time
from verticalsizer.model.notes import Notes
from verticalsizer.model.peaks import Peaks
from verticalsizer.model.quantity import parse_quantity
from verticalsizer.model.reasons import CapReason
from verticalsizer.model.sizes import Json, Sizes, parse_resources


class Recreation(NamedTuple):
    """The last eviction, written before it is made."""

    time: float
    pods_left: int  # that were not at their target, this pod included
    fruitless: int  # evictions in a row before it that left no fewer

    @classmethod
    def parse(cls, written: Json) -> Self:
        return cls(parse_time(written["lastEvictionTime"]), written["podsLeft"], written["fruitlessEvictions"])

    def written(self) -> Json:
        return {
            "lastEvictionTime": format_time(self.time),
            "podsLeft": self.pods_left,
            "fruitlessEvictions": self.fruitless,
        }


@dataclass(frozen=True, slots=True)
class Published:
    template: Mapping[str, Sizes] = field(default_factory=dict)  # by container
    notes: Notes = field(default_factory=Notes)
    peaks: Mapping[str, Peaks] = field(default_factory=dict)  # by container
    first_limits: Sizes = field(default_factory=dict)  # that we gave it, where the template has none
    # The rest holds for one generation of the spec.
    containers: frozenset[str] = frozenset()  # those with a target
    target: Sizes = field(default_factory=dict)
    need: Sizes = field(default_factory=dict)
    free_of_quota: Sizes = field(default_factory=dict)  # the part of the target that no quota held back
    stale: frozenset[str] = frozenset()
    measured: Mapping[str, str] = field(default_factory=dict)  # the images of containers sized from their own history
    start_up: Mapping[str, int] = field(default_factory=dict)  # CPU, by container
    advice_only: bool = False
    recreation: Recreation | None = None

    @classmethod
    def parse(cls, workload: Json, *, is_current: bool) -> Self:
        containers = workload.get("containers", ())
        template = {c["name"]: parse_resources(c["name"], c["template"]) for c in containers if "template" in c}
        notes = Notes.parse(workload.get("guards", {}))
        peaks = {c["name"]: Peaks.parse(c["peaks"]) for c in containers if "peaks" in c}
        first_limits = {
            slot: amount
            for c in containers
            for slot, amount in parse_resources(c["name"], {"limits": c.get("firstLimits", {})}).items()
        }
        target, need = (
            {slot: n for c in containers for slot, n in parse_resources(c["name"], c.get(key)).items()}
            for key in ("target", "need")
        )
        held = {
            (c["name"], cap["resource"])
            for c in containers
            for cap in c.get("cappedBy", ())
            if cap["reason"] == CapReason.RESOURCE_QUOTA
        }
        whole = cls(
            template=template,
            notes=notes,
            peaks=peaks,
            first_limits=first_limits,
            measured={c["name"]: c.get("image", "") for c in containers if "usage" in c and "estimatedFrom" not in c},
            start_up={c["name"]: parse_quantity(c["startupCPU"]) for c in containers if "startupCPU" in c},
            advice_only="adviceOnly" in workload,
            containers=frozenset(c["name"] for c in containers if "target" in c),
            target=target,
            need=need,
            free_of_quota={slot: n for slot, n in target.items() if (slot.container, slot.resource) not in held},
            stale=frozenset(c["name"] for c in containers if c.get("stale")),
            recreation=Recreation.parse(workload["recreation"]) if "recreation" in workload else None,
        )
        return whole if is_current else cls(template, notes, peaks, first_limits)
