"""Represents a pod's requests and limits as one flat mapping, so that they can be compared and combined by value."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

from verticalsizer.kube.quantity import RESOURCES, Resource, format_quantity, parse_quantity

Json = Mapping[str, Any]


class Side(StrEnum):
    REQUEST = "requests"
    LIMIT = "limits"


class Dimension(NamedTuple):
    """A request or a limit of one resource, such as `requests.cpu`. It is what a quota line can limit."""

    side: Side
    resource: Resource

    def __str__(self) -> str:
        return f"{self.side}.{self.resource}"


class Slot(NamedTuple):
    """Identifies one request or limit in a pod, such as the CPU request of container `app`."""

    container: str
    side: Side
    resource: Resource

    @property
    def dimension(self) -> Dimension:
        return _DIMENSION_OF[self.side][self.resource]

    @property
    def request(self) -> "Slot":
        return request_and_limit(self.container, self.resource)[0]

    @property
    def limit(self) -> "Slot":
        return request_and_limit(self.container, self.resource)[1]


DIMENSIONS = tuple(Dimension(side, resource) for side in Side for resource in Resource)
_DIMENSION_OF = {side: {each.resource: each for each in DIMENSIONS if each.side is side} for side in Side}
REQUESTS = _DIMENSION_OF[Side.REQUEST]  # By resource.
Sizes = Mapping[Slot, int]  # A request or limit that is not set has no entry.
UNBOUNDED = 10**30  # Larger than any real request or limit.


# Looking a slot up is faster than making one, and replicas then share theirs.
@lru_cache(maxsize=32768)
def request_and_limit(container: str, resource: Resource) -> tuple[Slot, Slot]:
    return Slot(container, Side.REQUEST, resource), Slot(container, Side.LIMIT, resource)


@lru_cache(maxsize=16384)
def slots_of(container: str) -> Mapping[Dimension, Slot]:
    """Return a container's four slots, in the order of `DIMENSIONS`."""
    return {dimension: Slot(container, *dimension) for dimension in DIMENSIONS}


def parse_amounts(written: Json | None) -> dict[Resource, int]:
    """Parse the CPU and memory entries of a ResourceList, and ignore any other resources."""
    if not written:
        return {}
    return {resource: parse_quantity(written[resource]) for resource in RESOURCES if resource in written}


def parse_resources(container: str, resources: Json | None) -> dict[Slot, int]:
    """Parse a container's `resources` field."""
    sizes = {}
    if resources:
        for (side, resource), slot in slots_of(container).items():
            if (written := resources.get(side)) and resource in written:
                sizes[slot] = parse_quantity(written[resource])
    return sizes


def format_resources(container: str, sizes: Sizes) -> dict[str, dict[str, str]]:
    """Return the `resources` field that gives this container these sizes."""
    written: dict[str, dict[str, str]] = {}
    for (side, resource), slot in slots_of(container).items():
        if slot in sizes:
            written.setdefault(side.value, {})[resource.value] = format_quantity(resource, sizes[slot])
    return written


def with_implied_requests(sizes: Sizes) -> dict[Slot, int]:
    """Return these sizes with each missing request set to its limit.

    The API server does the same for pods, but not for pod templates.
    """
    return {slot.request: amount for slot, amount in sizes.items()} | dict(sizes)


def changed_values(before: Sizes, after: Sizes) -> dict[Slot, int]:
    """Return the values in `after` that are new or differ from `before`. Removed values are not included."""
    return {slot: amount for slot, amount in after.items() if before.get(slot) != amount}


def max_sizes(all_sizes: Iterable[Sizes]) -> dict[Slot, int]:
    """Return the highest value of each request and limit that any of these sizes sets."""
    result: dict[Slot, int] = {}
    for sizes in all_sizes:
        for slot, amount in sizes.items():
            highest = result.get(slot, 0)
            result[slot] = amount if amount > highest else highest
    return result


def min_sizes(all_sizes: Iterable[Sizes]) -> dict[Slot, int]:
    """Return the lowest value of each request and limit that any of these sizes sets."""
    result: dict[Slot, int] = {}
    for sizes in all_sizes:
        for slot, amount in sizes.items():
            result[slot] = min(amount, result.get(slot, amount))
    return result


def of_container(container: str, sizes: Sizes) -> dict[Slot, int]:
    """Return only the requests and limits of this container."""
    return {slot: amount for slot, amount in sizes.items() if slot.container == container}


def capped_at(sizes: Sizes, ceiling: Sizes) -> dict[Slot, int]:
    """Lower each value to its ceiling. A value that has no ceiling stays as it is."""
    return {slot: min(amount, ceiling.get(slot, amount)) for slot, amount in sizes.items()}
