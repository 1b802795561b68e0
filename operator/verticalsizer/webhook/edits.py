"""Turns the webhook's changes to a pod or a sizer into a JSON patch."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from verticalsizer.kube.quantity import Resource, format_quantity
from verticalsizer.kube.size_origin import REFUSED_ANNOTATION, SIZED_ANNOTATION, TEMPLATE_ANNOTATION, recorded_sizes
from verticalsizer.kube.sizes import DIMENSIONS, Json, Sizes, Slot, format_resources, of_container, parse_resources
from verticalsizer.kube.times import format_time


class NewSize(NamedTuple):
    """The webhook's decision for one pod: the sizes that its template gave it, and the sizes to create it with."""

    template: Sizes
    sizes: Sizes
    refused_at: float | None = None  # When the previous attempt was refused at our size, if it was.


def changed_by_others(metadata: Any, arrived: Sizes) -> dict[str, Sizes]:
    """Return the containers that another webhook has changed since we sized this pod, with the sizes we gave them.

    This applies when the API server calls us again for the same pod. `arrived` holds the pod's sizes in that call.
    """
    given = recorded_sizes(metadata, SIZED_ANNOTATION)
    return {name: sizes for name, sizes in given.items() if sizes != of_container(name, arrived)}


def pod_patch(body: Any, new: NewSize) -> list[Json]:
    """Return the patch that gives the pod its new sizes. It edits `body` on the way."""
    resize_pod(body, new)
    parts = {
        f"/spec/{field}/{index}/resources": container.get("resources")
        for field in ("initContainers", "containers")
        for index, container in enumerate(body["spec"].get(field, ()))
    }
    parts["/metadata/annotations"] = body["metadata"].get("annotations")
    return [{"op": "add", "path": path, "value": value} for path, value in parts.items() if value is not None]


def resize_pod(body: Any, new: NewSize) -> None:
    """Write the new sizes into the pod's JSON, and record the original and the new sizes in annotations.

    A value that does not change keeps its spelling. Resources other than CPU and memory are left as they are.
    """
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


def sizer_patch(body: Any) -> list[Json]:
    """Return the patch that turns a sizer's fractional `minAllowed` and `maxAllowed` values into strings.

    A pod accepts a bare number such as `cpu: 0.5`, but a CRD whose rules compare quantities cannot.
    """
    patch: list[Json] = []
    with suppress(KeyError, TypeError, AttributeError):  # A malformed sizer is left to the CRD's validation.
        overrides = {f"/spec/containers/{i}": each for i, each in enumerate(body["spec"].get("containers", ()))}
        for path, holder in {"/spec": body["spec"], **overrides}.items():
            for resource in Resource:
                for key in ("minAllowed", "maxAllowed"):
                    if isinstance(amount := holder.get(resource.value, {}).get(key), float):
                        patch.append({"op": "replace", "path": f"{path}/{resource}/{key}", "value": repr(amount)})
    return patch
