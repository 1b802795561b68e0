"""Nodes, and which of them a pod may run on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from verticalsizer.model.quantity import Resource
from verticalsizer.model.selector import Requirement, Selector
from verticalsizer.model.sizes import Json, parse_amounts

_NAME_FIELD = "metadata.name"


class Taint(NamedTuple):
    key: str
    value: str
    effect: str


class Toleration(NamedTuple):
    key: str
    operator: str
    value: str
    effect: str

    def covers(self, taint: Taint) -> bool:
        return (
            self.key in ("", taint.key)
            and self.effect in ("", taint.effect)
            and (self.operator == "Exists" or self.value == taint.value)
        )


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    capacity: Mapping[Resource, int]
    allocatable: Mapping[Resource, int]
    labels: Mapping[str, str] = field(default_factory=dict)  # with the name, so that `matchFields` is one more label
    taints: tuple[Taint, ...] = ()

    @classmethod
    def parse(cls, body: Json) -> Self:
        name, status = body["metadata"]["name"], body.get("status", {})
        return cls(
            name=name,
            capacity=parse_amounts(status.get("capacity")),
            allocatable=parse_amounts(status.get("allocatable")),
            labels={**body["metadata"].get("labels", {}), _NAME_FIELD: name},
            taints=tuple(
                Taint(taint["key"], taint.get("value", ""), taint["effect"])
                for taint in body.get("spec", {}).get("taints", ())
                # A cordon or a node's bad moment passes, and must not move anyone's size.
                if taint["effect"] != "PreferNoSchedule" and not taint["key"].startswith("node.kubernetes.io/")
            ),
        )


class Neighbours(NamedTuple):
    """What the pods of other namespaces request on a node."""

    requests: Mapping[Resource, int]
    surplus: Mapping[Resource, int]  # the part that `fillNode` added, and gives up for whoever needs it


@dataclass(frozen=True, slots=True)
class Placement:
    """A pod's hard constraints on its node."""

    node_selector: Selector = field(default_factory=Selector)
    affinity_terms: tuple[Selector, ...] = ()
    tolerations: tuple[Toleration, ...] = ()

    @classmethod
    def parse(cls, pod_spec: Json) -> Self:
        affinity = pod_spec.get("affinity", {}).get("nodeAffinity", {})
        terms = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms", ())
        return cls(
            Selector.parse({"matchLabels": pod_spec.get("nodeSelector")}),
            tuple(
                Selector(tuple(map(Requirement.parse, [*t.get("matchExpressions", ()), *t.get("matchFields", ())])))
                for t in terms
            ),
            tuple(Toleration(*(t.get(key, "") for key in Toleration._fields)) for t in pod_spec.get("tolerations", ())),
        )

    def allows(self, node: Node) -> bool:
        return (
            self.node_selector.matches(node.labels)
            and (not self.affinity_terms or any(term.matches(node.labels) for term in self.affinity_terms))
            and all(any(toleration.covers(taint) for toleration in self.tolerations) for taint in node.taints)
        )
