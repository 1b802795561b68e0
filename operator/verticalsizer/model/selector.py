"""Kubernetes' set-based matching, shared by label selectors, quota scopes and node affinity."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from verticalsizer.model.sizes import Json


@dataclass(frozen=True, slots=True)
class Requirement:
    key: str
    operator: str
    values: tuple[str, ...] = ()

    @classmethod
    def parse(cls, expression: Json, key_field: str = "key") -> Self:
        return cls(expression[key_field], expression["operator"], tuple(expression.get("values") or ()))

    def accepts(self, value: str | None) -> bool:
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt":
                try:
                    difference = int(value or "") - int(self.values[0])
                except ValueError:
                    return False
                return difference > 0 if self.operator == "Gt" else difference < 0
        raise ValueError(f"unknown selector operator {self.operator!r}")


@dataclass(frozen=True, slots=True)
class Selector:
    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def parse(cls, selector: Json) -> Self:
        labels = [Requirement(key, "In", (value,)) for key, value in (selector.get("matchLabels") or {}).items()]
        return cls((*labels, *map(Requirement.parse, selector.get("matchExpressions") or ())))

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.accepts(labels.get(requirement.key)) for requirement in self.requirements)
