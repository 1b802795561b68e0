"""`spec.cpu` and `spec.memory`: how one resource is sized, and the overrides of that for one container."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import ConfigDict, Field, PlainValidator, WithJsonSchema, create_model, field_validator

from verticalsizer.api.spec_cel_rules import ABOVE_ZERO, CPU_RULES, MEMORY_RULES, PERCENT_WITH_RATIO
from verticalsizer.api.spec_enums import LimitPolicy
from verticalsizer.api.spec_field_types import QUANTITY_SCHEMA, Duration, SpecModel, cel, unset_means
from verticalsizer.kube.quantity import Resource, parse_minimum, parse_quantity, parse_size

_MIN_ALLOWED = (
    "The smallest request, such as 50m or 64Mi. The defaults, 10m and 32Mi, raise no request that the template sets "
    "lower."
)


class WrittenAmount(int):
    """An amount that remembers how the user wrote it, so that an error can quote it in their own units."""

    text: str

    @classmethod
    def of(cls, amount: int, written: object) -> Self:
        result = cls(amount)
        result.text = str(written)
        return result


_Minimum = Annotated[
    WrittenAmount, PlainValidator(lambda parsed: parsed), WithJsonSchema(QUANTITY_SCHEMA | {"minimum": 0})
]
_Maximum = Annotated[WrittenAmount, PlainValidator(lambda parsed: parsed), WithJsonSchema(QUANTITY_SCHEMA)]


class ResourcePolicy(SpecModel):
    """The settings that CPU and memory have in common."""

    resource: ClassVar[Resource]
    default_minimum: ClassVar[str]

    percentile: float = Field(default=95, description="The percentile of usage that the request covers.", ge=1, le=100)
    padding_percent: int = Field(
        default=15, description="Added on top of the percentile, and of the peak that a limit covers.", ge=0, le=1000
    )
    window: Duration = Field(
        default="8d",
        validate_default=True,
        description="How far back usage counts, such as 90m, 36h or 8d. At most 90d.",
    )
    min_allowed: _Minimum
    max_allowed: _Maximum | None = Field(
        default=None,
        description="The largest request and limit, such as 4 or 2Gi. It never lowers a limit into the container's "
        "peaks. Unset, a limit grows to four times the template's at most.",
        json_schema_extra=cel(ABOVE_ZERO),
    )
    limit_policy: LimitPolicy = Field(
        default=LimitPolicy.AUTO,
        description="Auto keeps the template's limit, and raises it when the peak plus padding needs that. Fit also "
        "lowers it, after a week of history, and so does Auto with qosClass Guaranteed. Keep leaves the limit and "
        "holds the request under it. Ratio sets it to limitPercent of the request. Remove creates pods without one.",
    )
    limit_percent: int | None = Field(
        default=None,
        description="For Ratio, the limit as a percentage of the request. It still covers the peaks.",
        ge=100,
        le=10000,
    )
    shrink: bool = unset_means(True, "False lets this resource grow, and never lowers it. Unset is true.")
    managed: bool = unset_means(True, "False leaves this resource's request and limit alone. Unset is true.")

    @field_validator("min_allowed", mode="before")
    @classmethod
    def _parse_minimum(cls, written: Any) -> WrittenAmount | None:
        return None if written is None else WrittenAmount.of(parse_minimum(cls.resource, written), written)

    @field_validator("max_allowed", mode="before")
    @classmethod
    def _parse_maximum(cls, written: Any) -> WrittenAmount | None:
        if written is None:
            return None
        if not (amount := parse_size(cls.resource, written)):
            raise ValueError(f"{written} must be above zero")
        return WrittenAmount.of(amount, written)

    @property
    def has_default_minimum(self) -> bool:
        """The API server fills in `minAllowed`, so only its value tells whether a user wrote it."""
        return self.min_allowed == parse_quantity(self.default_minimum)

    @property
    def rounds_to_cores(self) -> bool:
        return False

    def inheriting(self, override: "ResourcePolicy | None") -> Self:
        """Return this policy with the fields that a container's override sets."""
        changed = {name: value for name, value in override or () if value is not None}
        return self.model_copy(update=changed)

    def check(self, path: str) -> None:
        """Check the fields that depend on each other. It runs after inheritance, which the CEL rules cannot follow."""
        if self.max_allowed is not None and self.min_allowed > self.max_allowed:
            low, high = self.min_allowed.text, self.max_allowed.text
            raise ValueError(
                f"{path}: minAllowed {low} is above maxAllowed {high}. If one is left out there, it is inherited"
            )
        if self.limit_policy is LimitPolicy.RATIO and self.limit_percent is None:
            raise ValueError(f"{path}: limitPolicy Ratio needs limitPercent")


class CpuPolicy(ResourcePolicy):
    model_config = ConfigDict(json_schema_extra=cel(*CPU_RULES))
    resource = Resource.CPU
    default_minimum = "10m"

    min_allowed: _Minimum = Field(default=default_minimum, validate_default=True, description=_MIN_ALLOWED)
    whole_cores: bool = unset_means(
        False, "Rounds the request up to whole cores, so that a Guaranteed pod keeps pinned cores."
    )

    @property
    def rounds_to_cores(self) -> bool:
        return self.whole_cores


class MemoryPolicy(ResourcePolicy):
    model_config = ConfigDict(json_schema_extra=cel(*MEMORY_RULES))
    resource = Resource.MEMORY
    default_minimum = "32Mi"

    min_allowed: _Minimum = Field(default=default_minimum, validate_default=True, description=_MIN_ALLOWED)
    headroom_percent: int = Field(
        default=100,
        description="How far a fitted limit is above the highest peak of the last five weeks.",
        ge=0,
        le=1000,
    )


def _override_of(policy: type[ResourcePolicy]) -> type[ResourcePolicy]:
    """Derive the model for `spec.containers[]`: the same fields, each optional and with no default.

    It leaves out the CEL rules on quantities, and `ResourcePolicy.check` stands in for them. Kubernetes 1.33 refuses
    a CRD with such a rule inside a list, because it ignores maxLength when it estimates the rule's cost.
    """
    fields: dict[str, Any] = {
        name: (info.rebuild_annotation() | None, Field(default=None, description=info.description))
        for name, info in policy.model_fields.items()
    }
    config = ConfigDict(json_schema_extra=cel(PERCENT_WITH_RATIO))
    # It is named as this module names it, so that it can be pickled for the webhook's process.
    return create_model(policy.__name__.replace("Policy", "Override"), __base__=policy, __config__=config, **fields)


if TYPE_CHECKING:
    CpuOverride = CpuPolicy
    MemoryOverride = MemoryPolicy
else:
    CpuOverride, MemoryOverride = _override_of(CpuPolicy), _override_of(MemoryPolicy)
