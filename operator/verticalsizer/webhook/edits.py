"""The changes that admission makes to an object's JSON."""

import json
from typing import Any

from verticalsizer.model.pod import TEMPLATE_ANNOTATION
from verticalsizer.model.quantity import Resource, format_quantity
from verticalsizer.model.sizes import DIMENSIONS, Sizes, Slot, format_resources, of_container, parse_resources


def resize_pod(body: Any, template: Sizes, sizes: Sizes) -> None:
    """Values that stay keep their spelling, and other resources are left as they are."""
    recorded = {}
    for container in (*body["spec"].get("initContainers", ()), *body["spec"]["containers"]):
        name = container["name"]
        if of_container(name, sizes) != of_container(name, template):
            recorded[name] = format_resources(name, template)
        present = parse_resources(name, container.get("resources"))
        for side, resource in DIMENSIONS:
            if (amount := sizes.get(slot := Slot(name, side, resource))) != present.get(slot):
                amounts = container.setdefault("resources", {}).setdefault(side.value, {})
                if amount is None:
                    del amounts[resource.value]
                else:
                    amounts[resource.value] = format_quantity(resource, amount)
    if recorded or TEMPLATE_ANNOTATION in body["metadata"].get("annotations", {}):
        body["metadata"].setdefault("annotations", {})[TEMPLATE_ANNOTATION] = json.dumps(
            recorded, separators=(",", ":")
        )


def quote_fractions(body: Any) -> None:
    """A pod takes `cpu: 0.5`. A CRD that compares quantities cannot, so it gets them as strings."""
    spec = body["spec"]
    for holder in (spec, *spec.get("containers", ())):
        for policy in (holder.get(resource.value, {}) for resource in Resource):
            for key in ("minAllowed", "maxAllowed"):
                if isinstance(policy.get(key), float):
                    policy[key] = repr(policy[key])
