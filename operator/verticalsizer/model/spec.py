"""The spec of a VerticalSizer. The CRD validates its form, and the bounds of overrides are checked here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import Any, Self, TypeVar

from verticalsizer.model.clock import DAY, HOUR, parse_duration, parse_time
from verticalsizer.model.pod import QosClass
from verticalsizer.model.quantity import Resource, parse_minimum, parse_size
from verticalsizer.model.sizes import Json

_SHARED_DEFAULTS = {"percentile": 95, "paddingPercent": 15, "window": "8d", "limitPolicy": "Auto"}
DEFAULTS: dict[str, Any] = {
    "mode": "InPlace",
    "strategy": "Fixed",
    "minHistory": "24h",
    "suspend": False,
    "cpu": _SHARED_DEFAULTS | {"minAllowed": "10m"},
    "memory": _SHARED_DEFAULTS | {"minAllowed": "32Mi", "headroomPercent": 100},
}


_Parsed = TypeVar("_Parsed")


def _field(written: Json, path: str, key: str, parse: Callable[[Any], _Parsed]) -> _Parsed:
    try:
        return parse(written.get(key))
    except ValueError as error:
        raise ValueError(f"{path}.{key}: {error}") from None


def _span(written: str) -> int:
    if not 0 < (seconds := parse_duration(written)) <= 90 * DAY:
        raise ValueError(f"{written!r} must be at least 1s and at most 90d")
    return seconds


def _maximum(resource: Resource, written: str | float | None) -> int | None:
    if (amount := None if written is None else parse_size(resource, written)) == 0:
        raise ValueError(f"{written} must be above zero")
    return amount


class Mode(StrEnum):
    RECOMMEND = "Recommend"
    INITIAL = "Initial"
    IN_PLACE = "InPlace"
    IN_PLACE_OR_RECREATE = "InPlaceOrRecreate"


class Strategy(StrEnum):
    FIXED = "Fixed"
    ADAPTIVE = "Adaptive"


class LimitPolicy(StrEnum):
    AUTO = "Auto"
    FIT = "Fit"
    KEEP = "Keep"
    RATIO = "Ratio"
    REMOVE = "Remove"


@dataclass(frozen=True, slots=True)
class Policy:
    """How one resource of one container is sized."""

    percentile: float
    padding_percent: int
    window: int
    min_allowed: int
    has_default_minimum: bool  # the API server fills it in, so only its value tells it from one that was written
    max_allowed: int | None
    limit_policy: LimitPolicy
    limit_percent: int
    headroom_percent: int
    whole_cores: bool
    managed: bool
    shrinks: bool

    @classmethod
    def parse(cls, resource: Resource, written: Json, path: str) -> Self:
        minimum = _field(written, path, "minAllowed", partial(parse_minimum, resource))
        policy = cls(
            percentile=written["percentile"],
            padding_percent=written["paddingPercent"],
            window=_field(written, path, "window", _span),
            min_allowed=minimum,
            has_default_minimum=minimum == parse_minimum(resource, DEFAULTS[resource]["minAllowed"]),
            max_allowed=_field(written, path, "maxAllowed", partial(_maximum, resource)),
            limit_policy=LimitPolicy(written["limitPolicy"]),
            limit_percent=written.get("limitPercent", 100),
            headroom_percent=written.get("headroomPercent", 0),
            whole_cores=written.get("wholeCores", False),
            managed=written.get("managed", True),
            shrinks=written.get("shrink", True),
        )
        if policy.max_allowed is not None and policy.min_allowed > policy.max_allowed:
            raise ValueError(
                f"{path}: minAllowed {written['minAllowed']} is above maxAllowed {written['maxAllowed']}. "
                "If one is left out there, it is inherited"
            )
        if (policy.limit_policy is LimitPolicy.RATIO) and "limitPercent" not in written:
            raise ValueError(f"{path}: limitPolicy Ratio needs limitPercent")
        return policy


Policies = Mapping[Resource, Policy]


@dataclass(frozen=True, slots=True)
class Spec:
    mode: Mode
    strategy: Strategy
    qos_class: QosClass | None
    min_history: int
    ignore_before: float
    suspend: bool
    disrupts_sole_replica: bool
    fill_step_percent: int | None
    policies: Policies
    overrides: Mapping[str, Policies | None]  # None for a container that is not managed

    @classmethod
    def parse(cls, given: Json) -> Self:
        written = DEFAULTS | dict(given)

        def merged(override: Json, path: str) -> Policies:
            return {r: Policy.parse(r, DEFAULTS[r] | written[r] | override.get(r, {}), f"{path}.{r}") for r in Resource}

        return cls(
            mode=Mode(written["mode"]),
            strategy=Strategy(written["strategy"]),
            qos_class=QosClass(written["qosClass"]) if "qosClass" in written else None,
            min_history=_field(written, "spec", "minHistory", _span),
            ignore_before=_field(written, "spec", "ignoreBefore", parse_time),
            suspend=written["suspend"],
            disrupts_sole_replica=written.get("evictSoleReplica", False),
            fill_step_percent=written["fillNode"].get("stepPercent", 10) if "fillNode" in written else None,
            policies=merged({}, "spec"),
            overrides={
                c["name"]: merged(c, f"spec.containers[{c['name']}]") if c.get("managed", True) else None
                for c in written.get("containers", ())
            },
        )

    def policies_for(self, container: str) -> Policies | None:
        return self.overrides.get(container, self.policies)

    def managed(self, container: str) -> Policies:
        """The policies of the resources that are ours to change."""
        return {resource: each for resource, each in (self.policies_for(container) or {}).items() if each.managed}

    def lowers_limit(self, policy: Policy, tier: QosClass) -> bool:
        """Whether it asks for a limit that follows usage, even under the template's. `maxAllowed` only bounds one."""
        if policy.limit_policy is LimitPolicy.AUTO:
            return tier is self.qos_class is QosClass.GUARANTEED
        return policy.limit_policy in (LimitPolicy.FIT, LimitPolicy.RATIO)

    @property
    def sizes_new_pods(self) -> bool:
        return self.mode is not Mode.RECOMMEND and not self.suspend

    @property
    def resizes(self) -> bool:
        return self.mode in (Mode.IN_PLACE, Mode.IN_PLACE_OR_RECREATE) and not self.suspend

    @property
    def may_disrupt(self) -> bool:
        return self.mode is Mode.IN_PLACE_OR_RECREATE and not self.suspend

    @property
    def lookback(self) -> int:
        """How much history a decision under this spec can use."""
        in_use = [policies for policies in (self.policies, *self.overrides.values()) if policies]
        return max(self.min_history, *(policy.window for policies in in_use for policy in policies.values()))

    @property
    def needs_every_sample(self) -> bool:
        """Of memory. Otherwise each hour's peak will do, which is far cheaper to read."""
        windows = [each[Resource.MEMORY].window for each in (self.policies, *self.overrides.values()) if each]
        return self.strategy is Strategy.ADAPTIVE or bool(self.ignore_before) or any(each % HOUR for each in windows)
