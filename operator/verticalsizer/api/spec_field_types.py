"""The base class and the field types of a sizer's spec."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, WithJsonSchema
from pydantic.alias_generators import to_camel

from verticalsizer.api.spec_cel_rules import DURATION_IN_RANGE, VALUES_MATCH_OPERATOR
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.times import DAY, parse_duration, parse_time

_LONGEST_DURATION = 90 * DAY
_QUANTITY_PATTERN = r"^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$"
QUANTITY_SCHEMA = {"x-kubernetes-int-or-string": True, "maxLength": 32, "pattern": _QUANTITY_PATTERN}


class SpecModel(BaseModel):
    """A part of a spec. Defaults are written as a user would write them, and are parsed like any other value."""

    model_config = ConfigDict(alias_generator=to_camel, frozen=True, validate_default=True, defer_build=True)


def cel(*rules: Json) -> dict[str, Any]:
    """Return the schema extension that attaches CEL rules to a model or a field."""
    return {"x-kubernetes-validations": list(rules)}


def unset_means(value: bool, description: str) -> Any:
    """Declare a flag whose default the API server does not fill in, so that stored objects stay as they are."""
    return Field(default_factory=lambda: value, description=description)


def _parse_bounded_duration(written: object) -> int:
    seconds = parse_duration(str(written))
    if not 0 < seconds <= _LONGEST_DURATION:
        raise ValueError(f"{written!r} must be at least 1s and at most 90d")
    return seconds


# Both are seconds once parsed.
Duration = Annotated[
    int,
    PlainValidator(_parse_bounded_duration),
    WithJsonSchema({"type": "string", "maxLength": 24} | cel(DURATION_IN_RANGE)),
]
Timestamp = Annotated[
    float,
    PlainValidator(lambda written: parse_time(str(written))),
    WithJsonSchema({"type": "string", "format": "date-time"}),
]

_LabelValue = Annotated[str, Field(max_length=63, pattern=r"^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$")]


class LabelRequirement(SpecModel):
    model_config = ConfigDict(json_schema_extra=cel(VALUES_MATCH_OPERATOR))

    key: str = Field(
        description="The label to test.",
        max_length=317,
        pattern=r"^([a-z0-9][-a-z0-9.]*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$",
    )
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = Field(description="How the label is tested.")
    values: list[_LabelValue] | None = Field(default=None, description="The values for In and NotIn.", max_length=1000)


class LabelSelector(SpecModel):
    model_config = ConfigDict(json_schema_extra={"x-kubernetes-map-type": "atomic"})

    match_labels: dict[str, _LabelValue] | None = Field(
        default=None, description="Labels that a pod must have, with these values.", max_length=64
    )
    match_expressions: list[LabelRequirement] | None = Field(
        default=None, description="Requirements that a pod's labels must all meet.", max_length=64
    )
