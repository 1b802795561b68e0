"""Nodes, and which of them a pod may run on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.selector import Requirement, Selector
from verticalsizer.kube.sizes import Json, parse_amounts

_NAME_FIELD = "metadata.name"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PASSING = "node.kubernetes.io/"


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
    passing_taints: tuple[Taint, ...] = ()  # a cordon or a bad moment, which must not move anyone's size

    @classmethod
    def parse(cls, body: Json) -> Self:
        name, status = body["metadata"]["name"], body.get("status", {})
        spec = body.get("spec", {})
        taints = [
            Taint(t["key"], t.get("value", ""), t["effect"])
            for t in spec.get("taints", ())
            if t["effect"] != "PreferNoSchedule"
        ]
        is_down = any(each["type"] == "Ready" and each["status"] != "True" for each in status.get("conditions", ()))
        implied = {"unschedulable": spec.get("unschedulable"), "not-ready": is_down}  # their taints follow later
        taints += [Taint(_PASSING + key, "", "NoSchedule") for key, holds in implied.items() if holds]
        return cls(
            name=name,
            capacity=parse_amounts(status.get("capacity")),
            allocatable=parse_amounts(status.get("allocatable")),
            labels={**body["metadata"].get("labels", {}), _NAME_FIELD: name},
            taints=tuple(taint for taint in taints if not taint.key.startswith(_PASSING)),
            passing_taints=tuple(taint for taint in taints if taint.key.startswith(_PASSING)),
        )


class NodeLoad(NamedTuple):
    """What the pods of other namespaces request on a node."""

    requests: Mapping[Resource, int]
    surplus: Mapping[Resource, int]  # the part that `fillNode` added, and gives up for whoever needs it


@dataclass(frozen=True, slots=True)
class Placement:
    """A pod's hard constraints on its node."""

    node_selector: Selector = field(default_factory=Selector)
    affinity_terms: tuple[Selector, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    has_other_ties: bool = False  # to volumes, ports or other pods, which we do not follow

    @classmethod
    def parse(cls, pod_spec: Json) -> Self:
        affinity = pod_spec.get("affinity", {}).get("nodeAffinity", {})
        terms = affinity.get(_REQUIRED, {}).get("nodeSelectorTerms", ())
        return cls(
            Selector.parse({"matchLabels": pod_spec.get("nodeSelector")}),
            tuple(
                Selector(tuple(map(Requirement.parse, [*t.get("matchExpressions", ()), *t.get("matchFields", ())])))
                for t in terms
            ),
            tuple(Toleration(*(t.get(key, "") for key in Toleration._fields)) for t in pod_spec.get("tolerations", ())),
            _has_other_ties(pod_spec),
        )

    def allows(self, node: Node) -> bool:
        return (
            self.node_selector.matches(node.labels)
            and (not self.affinity_terms or any(term.matches(node.labels) for term in self.affinity_terms))
            and all(any(toleration.covers(taint) for toleration in self.tolerations) for taint in node.taints)
        )

    def allows_now(self, node: Node) -> bool:
        return self.allows(node) and all(any(each.covers(t) for each in self.tolerations) for t in node.passing_taints)


def _has_other_ties(pod_spec: Json) -> bool:
    affinity = pod_spec.get("affinity", {})
    return (
        any(_REQUIRED in affinity.get(kind, ()) for kind in ("podAffinity", "podAntiAffinity"))
        or any(each["whenUnsatisfiable"] == "DoNotSchedule" for each in pod_spec.get("topologySpreadConstraints", ()))
        or any("persistentVolumeClaim" in volume for volume in pod_spec.get("volumes", ()))
        or any("hostPort" in port for container in pod_spec["containers"] for port in container.get("ports", ()))
    )
