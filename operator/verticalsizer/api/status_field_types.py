"""The base class and the field types of a status, and how a stored status is read.

A status may have been written by a later release, or damaged by hand. `StatusModel.read` therefore keeps every part
that it can parse and drops the rest, which the next reconcile works out again.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    StringConstraints,
    ValidationError,
    WithJsonSchema,
)
from pydantic.alias_generators import to_camel

from verticalsizer.api.shared_values import shared_nested_dict
from verticalsizer.kube.quantity import QUANTITY_SYNTAX, Resource, format_quantity, parse_quantity
from verticalsizer.kube.sizes import Json, Side, Sizes, format_resources, parse_resources
from verticalsizer.kube.times import format_time, parse_time


def _wire_name(name: str) -> str:
    return to_camel(name).replace("Cpu", "CPU")


# The smallest records are pydantic dataclasses with slots, since one of those takes a tenth of a model's memory.
STATUS_CONFIG = ConfigDict(alias_generator=_wire_name, validate_by_name=True, defer_build=True)


class StatusModel(BaseModel):
    model_config = STATUS_CONFIG | ConfigDict(frozen=True)

    @classmethod
    def read(cls, stored: Json) -> Self:
        """Parse what was stored, without the values that this release cannot parse. No field may be required."""
        return cls.read_record(stored) or cls()

    @classmethod
    def read_record(cls, stored: Json) -> Self | None:
        """Do as `read` does, but return None if a required field is missing or cannot be parsed."""
        while True:
            try:
                return cls.model_validate(stored)
            except ValidationError as error:
                unreadable = [_unreadable_part(each["loc"], each["type"]) for each in error.errors()]
            if () in unreadable:
                return None
            stored = _without(stored, unreadable)

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)

    def changed(self, **fields: Any) -> Self:
        """Return a copy with these fields replaced."""
        return self.model_copy(update=fields)


_Path = tuple[str | int, ...]


def _unreadable_part(location: _Path, error_type: str) -> _Path:
    """Return the path of the smallest part of a status that makes no sense with this error in it."""
    for side in Side:
        if side in location:  # Half of a container's size would be taken for the whole.
            return location[: location.index(side)]
    return location[:-1] if error_type == "missing" else location


def _without(value: Any, paths: Collection[_Path]) -> Any:
    """Return a copy of a JSON value without the parts at these paths."""
    if not paths:
        return value
    below: dict[str | int, list[_Path]] = defaultdict(list)
    for first, *rest in paths:
        below[first].append(tuple(rest))
    entries = enumerate(value) if isinstance(value, list) else value.items()
    kept = {key: _without(part, below[key]) for key, part in entries if () not in below[key]}
    return list(kept.values()) if isinstance(value, list) else kept


def _from_text(parse: Callable[[str], float]) -> BeforeValidator:
    """Stored values are text. Values that the planner has just made are numbers already."""
    return BeforeValidator(lambda value: int(parse(value) if isinstance(value, str) else value))


_TEXT = {"type": "string"}

# Whole seconds in memory, and RFC 3339 in the status.
Time = Annotated[
    float,
    _from_text(parse_time),
    PlainSerializer(format_time, when_used="json"),
    WithJsonSchema(_TEXT | {"format": "date-time"}),
]
# A quantity that is a number in memory. Its model must serialise it, since only that knows the resource.
Amount = Annotated[int, _from_text(parse_quantity), WithJsonSchema(_TEXT)]
MemoryAmount = Annotated[Amount, PlainSerializer(partial(format_quantity, Resource.MEMORY), when_used="json")]
# A quantity that stays text.
Quantity = Annotated[str, StringConstraints(pattern=f"^{QUANTITY_SYNTAX}$"), WithJsonSchema(_TEXT)]

_AMOUNTS_SCHEMA = {
    "type": "object",
    "properties": {
        "cpu": _TEXT | {"description": "In cores or millicores."},
        "memory": _TEXT | {"description": "In bytes with a suffix."},
    },
}
_SIDES_SCHEMA = {side.value: _AMOUNTS_SCHEMA | {"description": f"The {side}."} for side in Side}

# Quantities by resource, and those under `requests` and `limits`, as a container's `resources` has them.
ResourceList = Annotated[dict[str, Quantity], WithJsonSchema(_AMOUNTS_SCHEMA)]
Resources = Annotated[
    dict[str, ResourceList],
    AfterValidator(shared_nested_dict),
    WithJsonSchema({"type": "object", "properties": _SIDES_SCHEMA}),
]

ContainerName = Annotated[str, Field(description="The container's name.")]
PodName = Annotated[str, Field(description="The pod's name.")]


class _ContainerResources(StatusModel):
    name: ContainerName
    requests: ResourceList | None = Field(default=None, description="The requests.")
    limits: ResourceList | None = Field(default=None, description="The limits.")


def _read_pod_sizes(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    try:
        containers = [_ContainerResources.model_validate(each).to_json() for each in value]
    except ValidationError as error:
        raise ValueError("it is not a list of containers with their sizes") from error
    return {slot: amount for each in containers for slot, amount in parse_resources(each["name"], each).items()}


def _write_pod_sizes(sizes: Sizes) -> list[Json]:
    return [{"name": name, **format_resources(name, sizes)} for name in sorted({slot.container for slot in sizes})]


# `Sizes` in memory, and a list of containers in the status.
PodSizes = Annotated[
    Sizes,
    PlainValidator(_read_pod_sizes, json_schema_input_type=list[_ContainerResources]),
    PlainSerializer(_write_pod_sizes),
]
