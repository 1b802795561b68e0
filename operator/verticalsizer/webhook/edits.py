"""The changes that admission makes to an object's JSON."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from verticalsizer.kube.provenance import REFUSED_ANNOTATION, SIZED_ANNOTATION, TEMPLATE_ANNOTATION, recorded_sizes
from verticalsizer.kube.quantity import Resource, format_quantity
from verticalsizer.kube.sizes import DIMENSIONS, Sizes, Slot, format_resources, of_container, parse_resources
from verticalsizer.kube.times import format_time


class NewSize(NamedTuple):
    template: Sizes
    sizes: Sizes
    refused_at: float | None = None  # when the attempt before it was refused at our size


def changed_by_others(metadata: Any, arrived: Sizes) -> dict[str, Sizes]:
    """For a pod that comes back to us: the containers that another webhook has changed since, as we had left them."""
    given = recorded_sizes(metadata, SIZED_ANNOTATION)
    return {name: sizes for name, sizes in given.items() if sizes != of_container(name, arrived)}


def resize_pod(body: Any, new: NewSize) -> None:
    """Values that stay keep their spelling, and other resources are left as they are."""
    (template, sizes, refused_at), metadata = new, body["metadata"]
    containers = (*body["spec"].get("initContainers", ()), *body["spec"]["containers"])
    arrived = {
        slot: n for each in containers for slot, n in parse_resources(each["name"], each.get("resources")).items()
    }
    others = changed_by_others(metadata, arrived)
    recorded, given = {}, {}
    for container in containers:
        name = container["name"]
        if of_container(name, sizes) != of_container(name, template):
            recorded[name] = template
        given[name] = sizes
        for side, resource in DIMENSIONS:
            if (amount := sizes.get(slot := Slot(name, side, resource))) != arrived.get(slot):
                amounts = container.setdefault("resources", {}).setdefault(side.value, {})
                if amount is None:
                    del amounts[resource.value]
                else:
                    amounts[resource.value] = format_quantity(resource, amount)
    if recorded or TEMPLATE_ANNOTATION in metadata.get("annotations", {}):
        written = {TEMPLATE_ANNOTATION: _as_annotation(recorded), SIZED_ANNOTATION: _as_annotation(given | others)}
        metadata.setdefault("annotations", {}).update(written)
    if refused_at:
        metadata.setdefault("annotations", {})[REFUSED_ANNOTATION] = format_time(refused_at)


def _as_annotation(by_container: Mapping[str, Sizes]) -> str:
    written = {name: format_resources(name, sizes) for name, sizes in by_container.items()}
    return json.dumps(written, separators=(",", ":"))


def quote_fractions(body: Any) -> None:
    """A pod takes `cpu: 0.5`. A CRD that compares quantities cannot, so it gets them as strings."""
    spec = body["spec"]
    for holder in (spec, *spec.get("containers", ())):
        for policy in (holder.get(resource.value, {}) for resource in Resource):
            for key in ("minAllowed", "maxAllowed"):
                if isinstance(policy.get(key), float):
                    policy[key] = repr(policy[key])
