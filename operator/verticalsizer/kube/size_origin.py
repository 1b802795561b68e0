"""Finds out who set a pod's requests and limits: its template, our webhook, one of our resizes, or someone else.

All of this is read from the pod's annotations and `managedFields`, so it survives the loss of a sizer's status.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import orjson

from verticalsizer.kube.sizes import DIMENSIONS, Json, Sizes, Slot, parse_resources, slots_of
from verticalsizer.kube.times import parse_time

FIELD_MANAGER = "verticalsizer"
TEMPLATE_ANNOTATION = "verticalsizer.io/template"  # The sizes that the pod had when it reached our webhook.
SIZED_ANNOTATION = "verticalsizer.io/sized"  # The sizes that the pod had when it left our webhook.
# The time of the previous attempt to create the pod, if that attempt was refused at our size.
REFUSED_ANNOTATION = "verticalsizer.io/refused"
_FIELD_KEYS = [(each, f"f:{each.side}", f"f:{each.resource}") for each in DIMENSIONS]  # As in `managedFields`.


class Change(NamedTuple):
    """Who last set a request or limit, and when.

    The time is that of the same author's latest change to any value of the pod, which may be a different value.
    """

    time: float
    by_us: bool


def recorded_sizes(metadata: Json, annotation: str) -> dict[str, Sizes]:
    """Return the sizes that one of our annotations records, by container. A malformed annotation counts as empty."""
    try:
        written = metadata.get("annotations", {}).get(annotation)
        recorded = orjson.loads(written) if written else {}
        return {name: parse_resources(name, resources) for name, resources in recorded.items()}
    except (ValueError, TypeError, AttributeError, RecursionError):  # Anyone can write an annotation.
        return {}


def refused_at(metadata: Json) -> float | None:
    """Return the time in the pod's `verticalsizer.io/refused` annotation, or None if it is missing or malformed."""
    try:
        return parse_time(metadata.get("annotations", {}).get(REFUSED_ANNOTATION)) or None
    except ValueError:
        return None


def changes_of(metadata: Json, sizes: Sizes) -> Mapping[Slot, Change]:
    """Return the values that were set after our webhook saw the pod, by a later webhook or through `pods/resize`."""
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
    """Yield the requests and limits that one `managedFields` entry owns."""
    spec = entry.get("fieldsV1", {}).get("f:spec", {})
    for key, fields in (*spec.get("f:initContainers", {}).items(), *spec.get("f:containers", {}).items()):
        owned = fields.get("f:resources", {})
        if dimensions := [each for each, side, resource in _FIELD_KEYS if resource in owned.get(side, ())]:
            slots = slots_of(orjson.loads(key.removeprefix("k:"))["name"])
            yield from (slots[each] for each in dimensions)
