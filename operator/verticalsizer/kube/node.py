"""Nodes, and the scheduling constraints that decide which of them a pod may run on."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from operator import ge
from typing import NamedTuple, Self

from verticalsizer.kube.quantity import RESOURCES, Resource
from verticalsizer.kube.selector import Requirement, Selector
from verticalsizer.kube.sizes import UNBOUNDED, Json, parse_amounts

_NAME_FIELD = "metadata.name"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_TRANSIENT_TAINT_PREFIX = "node.kubernetes.io/"


class Taint(NamedTuple):
    key: str
    value: str
    effect: str


class Toleration(NamedTuple):
    key: str
    operator: str
    value: str
    effect: str

    @classmethod
    def parse(cls, body: Json) -> Self:
        return cls(body.get("key", ""), body.get("operator", ""), body.get("value", ""), body.get("effect", ""))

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
    # The labels include the node's name, so that `matchFields` can be matched like any other label.
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    # Taints for a temporary state, such as a cordon or a node that is not ready. They must not change any pod's size.
    transient_taints: tuple[Taint, ...] = ()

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
        # Kubernetes adds the taints for these states only after a delay, so we add them ourselves.
        implied = {"unschedulable": spec.get("unschedulable"), "not-ready": is_down}
        taints += [
            Taint(_TRANSIENT_TAINT_PREFIX + key, "", "NoSchedule") for key, applies in implied.items() if applies
        ]
        return cls(
            name=name,
            capacity=parse_amounts(status.get("capacity")),
            allocatable=parse_amounts(status.get("allocatable")),
            labels={**body["metadata"].get("labels", {}), _NAME_FIELD: name},
            taints=tuple(taint for taint in taints if not taint.key.startswith(_TRANSIENT_TAINT_PREFIX)),
            transient_taints=tuple(taint for taint in taints if taint.key.startswith(_TRANSIENT_TAINT_PREFIX)),
        )


def roomiest(nodes: Iterable[Node], room_on: Callable[[Node], Mapping[Resource, int]]) -> list[Node]:
    """Leave out each node that has no more of any resource than an earlier one. Whatever fits on it fits on that one.

    Few nodes are left of even a large cluster.
    """
    kept: dict[tuple[int, ...], Node] = {}
    for node in nodes:
        room = room_on(node)
        amounts = tuple(room.get(resource, UNBOUNDED) for resource in RESOURCES)
        if not any(all(map(ge, earlier, amounts)) for earlier in reversed(kept)):
            kept[amounts] = node
    return list(kept.values())


class NodeLoad(NamedTuple):
    """The total that the pods of other namespaces request on a node."""

    requests: Mapping[Resource, int]
    # The part of those requests that `fillNode` added. It is given up when another pod needs it.
    surplus: Mapping[Resource, int]


@dataclass(frozen=True, slots=True)
class Placement:
    """A pod's hard scheduling constraints: its node selector, required node affinity and tolerations."""

    node_selector: Selector = field(default_factory=Selector)
    affinity_terms: tuple[Selector, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    # Its node also depends on volumes, host ports or other pods. We do not evaluate those constraints.
    has_other_constraints: bool = False

    @classmethod
    def parse(cls, pod_spec: Json) -> "Placement":
        affinity = pod_spec.get("affinity", {}).get("nodeAffinity", {})
        terms = affinity.get(_REQUIRED, {}).get("nodeSelectorTerms", ())
        placement = cls(
            Selector.parse({"matchLabels": pod_spec.get("nodeSelector")}),
            tuple(
                Selector(tuple(map(Requirement.parse, [*t.get("matchExpressions", ()), *t.get("matchFields", ())])))
                for t in terms
            ),
            tuple(map(Toleration.parse, pod_spec.get("tolerations", ()))),
            _has_other_constraints(pod_spec),
        )
        return _shared(placement)

    @property
    def named_node(self) -> str | None:
        """The only node that the affinity allows, if it names one. That of a DaemonSet's pod does."""
        if len(self.affinity_terms) == 1:
            for key, operator, values in self.affinity_terms[0].requirements:
                if (key, operator, len(values)) == (_NAME_FIELD, "In", 1):
                    return values[0]
        return None

    def allows(self, node: Node) -> bool:
        """Whether the pod may run on this node, ignoring temporary taints such as a cordon."""
        return (
            self.node_selector.matches(node.labels)
            and (not self.affinity_terms or any(term.matches(node.labels) for term in self.affinity_terms))
            and all(any(toleration.covers(taint) for toleration in self.tolerations) for taint in node.taints)
        )

    def allows_now(self, node: Node) -> bool:
        """Whether the pod may be scheduled to this node now, taking temporary taints into account too."""
        return self.allows(node) and self.tolerates_now(node)

    def tolerates_now(self, node: Node) -> bool:
        """Whether the pod tolerates the node's temporary taints."""
        return all(any(each.covers(taint) for each in self.tolerations) for taint in node.transient_taints)


@lru_cache(maxsize=256)
def _shared(placement: Placement) -> Placement:
    """Return an earlier placement that is equal. Most pods have the same one, so that saves memory and comparisons."""
    return placement


def _has_other_constraints(pod_spec: Json) -> bool:
    affinity = pod_spec.get("affinity", {})
    return (
        any(_REQUIRED in affinity.get(kind, ()) for kind in ("podAffinity", "podAntiAffinity"))
        or any(each["whenUnsatisfiable"] == "DoNotSchedule" for each in pod_spec.get("topologySpreadConstraints", ()))
        or any("persistentVolumeClaim" in volume for volume in pod_spec.get("volumes", ()))
        or any("hostPort" in port for container in pod_spec["containers"] for port in container.get("ports", ()))
    )
