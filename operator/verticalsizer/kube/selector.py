"""Kubernetes' set-based matching, which label selectors, quota scopes and node affinity all use."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, NamedTuple, Self, TypeVar

from verticalsizer.kube.sizes import Json

_TERM = re.compile(
    r"(?P<not>!)?\s*(?P<key>[\w./-]+)(?:(?P<operator>\s*(?:==?|!=)|\s+(?:not)?in(?=\s*\())\s*(?P<values>[\w.-]*|\([\w.,\s-]*\)))?"
)
_Item = TypeVar("_Item")
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn"}


class Requirement(NamedTuple):
    """One entry of a selector's `matchExpressions`."""

    key: str
    operator: str
    values: tuple[str, ...] = ()

    @classmethod
    def parse(cls, expression: Json, key_field: str = "key") -> Self:
        return cls(expression[key_field], expression["operator"], tuple(expression.get("values") or ()))

    def accepts(self, value: str | None) -> bool:
        """Whether this value satisfies the requirement. None means that the key is absent."""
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


def parse_selector_text(text: str) -> Json:
    """Parse a selector in the syntax of `kubectl -l` into the JSON of a LabelSelector."""
    expressions = []
    for term in re.split(r",(?![^(]*\))", text):
        if not (match := _TERM.fullmatch(term.strip())) or (match["not"] and match["operator"]):
            raise ValueError(f"{term.strip()!r} is not a selector such as app=web, qos!=batch or env in (a,b)")
        written = (match["operator"] or "").strip()
        operator = _OPERATORS.get(written) or ("DoesNotExist" if match["not"] else "Exists")
        values = [value.strip() for value in match["values"].strip("()").split(",")] if written else []
        expressions.append({"key": match["key"], "operator": operator, "values": values})
    return {"matchExpressions": expressions}


@dataclass(frozen=True, slots=True)
class Selector:
    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def parse(cls, selector: Json) -> Self:
        labels = [Requirement(key, "In", (value,)) for key, value in (selector.get("matchLabels") or {}).items()]
        return cls((*labels, *map(Requirement.parse, selector.get("matchExpressions") or ())))

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.accepts(labels.get(requirement.key)) for requirement in self.requirements)


class SelectorIndex(Generic[_Item]):
    """Files items under a label that their selector requires, so that a pod is matched against only a few of them."""

    def __init__(self, entries: Iterable[tuple[Selector, _Item]]) -> None:
        required = [([r for r in each.requirements if r.operator == "In"], item) for each, item in entries]
        uses = Counter(requirement for requirements, _ in required for requirement in requirements)
        self._by_label: dict[tuple[str, str], list[_Item]] = {}
        self._others = [item for requirements, item in required if not requirements]
        for requirements, item in required:
            if rarest := min(requirements, key=uses.__getitem__, default=None):
                for value in set(rarest.values):
                    self._by_label.setdefault((rarest.key, value), []).append(item)

    def candidates(self, labels: Mapping[str, str]) -> list[_Item]:
        """Return the items whose selector may match these labels, in no particular order."""
        if not self._by_label:
            return self._others
        return [*self._others, *(item for label in labels.items() for item in self._by_label.get(label, ()))]
