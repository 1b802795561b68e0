"""Where a pod's requests and limits came from: its template, our webhook, a resize of ours, or someone else.

All of it is read from the pod itself, so it outlasts the loss of a sizer's status.
"""

import json
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from verticalsizer.kube.sizes import DIMENSIONS, Json, Sizes, Slot, parse_resources
from verticalsizer.kube.times import parse_time

FIELD_MANAGER = "verticalsizer"
TEMPLATE_ANNOTATION = "verticalsizer.io/template"  # the sizes that a pod reached our webhook with
SIZED_ANNOTATION = "verticalsizer.io/sized"  # the sizes that it left with
REFUSED_ANNOTATION = "verticalsizer.io/refused"  # when the attempt before it, at our size, was refused


class Change(NamedTuple):
    """Who last set a request or limit. The time is that of their latest change to any value of the pod."""

    time: float
    by_us: bool


def recorded_sizes(metadata: Json, annotation: str) -> dict[str, Sizes]:
    """By container."""
    try:
        recorded = json.loads(metadata.get("annotations", {}).get(annotation, "{}"))
        return {name: parse_resources(name, resources) for name, resources in recorded.items()}
    except (ValueError, TypeError, AttributeError, RecursionError):  # anyone can write an annotation
        return {}


def refused_at(metadata: Json) -> float | None:
    try:
        return parse_time(metadata.get("annotations", {}).get(REFUSED_ANNOTATION)) or None
    except ValueError:
        return None


def changes_of(metadata: Json, sizes: Sizes) -> Mapping[Slot, Change]:
    """The values that were set after our webhook had seen the pod: by a later webhook, or through `pods/resize`."""
    given = recorded_sizes(metadata, SIZED_ANNOTATION)
    changes = {
        slot: Change(parse_time(metadata.get("creationTimestamp")), by_us=False)
        for slot, amount in sizes.items()
        if slot.container in given and given[slot.container].get(slot) != amount
    }
    for entry in metadata.get("managedFields") or ():
        if entry.get("subresource") == "resize":
            change = Change(parse_time(entry.get("time")), by_us=entry.get("manager") == FIELD_MANAGER)
            changes |= {slot: change for slot in _managed_by(entry) if slot in sizes}
    return changes


def _managed_by(entry: Json) -> Iterator[Slot]:
    spec = entry.get("fieldsV1", {}).get("f:spec", {})
    for key, fields in (*spec.get("f:initContainers", {}).items(), *spec.get("f:containers", {}).items()):
        for side, resource in DIMENSIONS:
            if f"f:{resource}" in fields.get("f:resources", {}).get(f"f:{side}", ()):
                yield Slot(json.loads(key.removeprefix("k:"))["name"], side, resource)
