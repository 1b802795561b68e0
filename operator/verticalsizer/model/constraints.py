"""ResourceQuotas and LimitRanges, as far as they concern CPU and memory."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Self

from verticalsizer.model.quantity import Resource, parse_quantity
from verticalsizer.model.selector import Requirement
from verticalsizer.model.sizes import DIMENSIONS, Dimension, Json, Side, parse_amounts

_QUOTA_KEYS = {str(dimension): dimension for dimension in DIMENSIONS} | {
    resource.value: Dimension(Side.REQUEST, resource) for resource in Resource
}
POD_COUNT_KEYS = ("pods", "count/pods")


@dataclass(frozen=True, slots=True)
class Quota:
    """One line of a ResourceQuota, such as its `limits.memory`."""

    name: str
    key: str  # as the user wrote it: `cpu` or `requests.cpu`
    hard: int
    used: int = 0
    scopes: tuple[Requirement, ...] = ()

    @property
    def dimension(self) -> Dimension:
        return _QUOTA_KEYS[self.key]

    @classmethod
    def parse_lines(cls, body: Json, keys: Collection[str] = _QUOTA_KEYS) -> list[Self]:
        spec, status = body.get("spec", {}), body.get("status", {})
        scopes = (
            *(Requirement(scope, "Exists") for scope in spec.get("scopes", ())),
            *(Requirement.parse(e, "scopeName") for e in spec.get("scopeSelector", {}).get("matchExpressions", ())),
        )
        # The server enforces status, which follows an edit a moment later. Until then the stricter one counts.
        written = (spec.get("hard", {}), status.get("hard", {}))
        return [
            cls(
                name=body["metadata"]["name"],
                key=key,
                hard=min(parse_quantity(hard[key]) for hard in written if key in hard),
                used=parse_quantity(status.get("used", {}).get(key, 0)),
                scopes=scopes,
            )
            for key in keys
            if any(key in hard for hard in written)
        ]


@dataclass(frozen=True, slots=True)
class LimitRule:
    """What one item of a LimitRange says of one resource."""

    name: str
    per_pod: bool
    resource: Resource
    minimum: int | None = None
    maximum: int | None = None
    ratio: int | None = None  # in thousandths
    defaults: Mapping[Side, int] = field(default_factory=dict)

    @classmethod
    def parse_rules(cls, body: Json) -> list[Self]:
        return [
            cls(
                name=body["metadata"]["name"],
                per_pod=item["type"] == "Pod",
                resource=resource,
                minimum=parse_amounts(item.get("min")).get(resource),
                maximum=parse_amounts(item.get("max")).get(resource),
                ratio=parse_amounts(item.get("maxLimitRequestRatio")).get(resource),
                defaults={
                    side: amounts[resource]
                    for side, key in ((Side.REQUEST, "defaultRequest"), (Side.LIMIT, "default"))
                    if resource in (amounts := parse_amounts(item.get(key)))
                },
            )
            for item in body["spec"].get("limits") or ()
            if item["type"] in ("Container", "Pod")
            for resource in Resource
        ]
