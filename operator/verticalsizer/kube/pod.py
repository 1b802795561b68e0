"""The parts of a pod that sizing needs, and how they are parsed from its JSON."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import NamedTuple, Self

from verticalsizer.kube.container_state import ContainerState, Run, container_states
from verticalsizer.kube.node import Placement
from verticalsizer.kube.pod_spec_hints import Annotations, Heap, memory_volumes
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.size_origin import TEMPLATE_ANNOTATION, Change, changes_of, recorded_sizes, refused_at
from verticalsizer.kube.sizes import (
    REQUESTS,
    Dimension,
    Json,
    Sizes,
    Slot,
    of_container,
    parse_amounts,
    parse_resources,
    slots_of,
    with_implied_requests,
)
from verticalsizer.kube.times import MINUTE, parse_time
from verticalsizer.kube.workload_kinds import Ref

_NO_RESOURCES: frozenset[Resource] = frozenset()  # Each empty set would take 200 bytes.


class QosClass(StrEnum):
    GUARANTEED = "Guaranteed"
    BURSTABLE = "Burstable"
    BEST_EFFORT = "BestEffort"


class Role(Enum):
    """Whether a container is an ordinary one, a sidecar (a restartable init container), or a plain init container."""

    APP = auto()
    SIDECAR = auto()
    INIT = auto()


class Container(NamedTuple):
    """The settings of a container that affect how it may be sized. Its requests and limits are in `Pod.sizes`."""

    name: str
    role: Role = Role.APP
    restarts_on: frozenset[Resource] = frozenset()  # The resources whose `resizePolicy` is `RestartContainer`.
    has_huge_pages: bool = False
    heap: Heap = Heap()
    memory_volumes: int = 0  # How much its memory-backed volumes may hold.


class ResizeState(NamedTuple):
    """The pod condition in which the kubelet reports a resize that it has not finished."""

    reason: str  # Deferred, Infeasible or Error. It is empty while the resize is in progress.
    message: str
    since: float = 0.0


class Unschedulable(NamedTuple):
    """The scheduler's report that it has found no node for a pod."""

    since: float
    lacks_resources: bool  # The scheduler gives insufficient CPU or memory as one of its reasons.


@dataclass(frozen=True, slots=True)
class Pod:
    """A pod or a pod template, reduced to what sizing needs."""

    name: str
    containers: tuple[Container, ...]  # Init containers and sidecars come first, in the order that they start.
    sizes: Sizes  # The requests and limits in the spec.
    reported: Sizes = field(default_factory=dict)  # The requests and limits that the kubelet reports as applied.
    allocated: Sizes = field(default_factory=dict)  # The requests that the kubelet has reserved on the node.
    # The size of each container before we changed it, for the containers where that is known.
    original: Mapping[str, Sizes] = field(default_factory=dict)
    # Who set each value that changed after our webhook saw the pod, and when.
    changed: Mapping[Slot, Change] = field(default_factory=dict)
    # If the previous attempt to create this pod was refused at our size, the time of that attempt.
    refused_at: float | None = None
    overhead: Mapping[Resource, int] = field(default_factory=dict)
    pod_level: Mapping[Dimension, int] = field(default_factory=dict)  # The pod-level `spec.resources`.
    uid: str = ""
    resource_version: str = ""
    generate_name: str = ""
    created: float = 0.0
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Annotations = field(default_factory=Annotations)
    images: Mapping[str, str] = field(default_factory=dict)
    states: Mapping[str, ContainerState] = field(default_factory=dict)
    controller: Ref | None = None
    priority_class: str | None = None
    priority: int = 0
    preempts: bool = True  # Its `preemptionPolicy` is not `Never`.
    has_deadline: bool = False  # It sets `activeDeadlineSeconds`.
    has_cross_namespace_affinity: bool = False
    placement: Placement = field(default_factory=Placement)
    node: str | None = None
    phase: str = "Running"
    ready_since: float | None = None
    unready_since: float | None = None
    unschedulable: Unschedulable | None = None
    deletion_time: float | None = None  # The end of its grace period, if it is being deleted.
    disrupted: bool = False  # It was evicted or preempted, or its node shut down.
    resize: ResizeState | None = None
    unresizable: str | None = None  # Why the API server refuses every resize of this pod, if it does.

    # The observe stage of the planner fills in these fields.
    template: Sizes = field(default_factory=dict)  # The size that the pod would have without us.
    raised_by_hand: Sizes = field(default_factory=dict)  # Values that someone else set on it, and that we must keep.
    restartable: frozenset[str] = frozenset()  # Containers that are failing anyway, so a resize may restart them.

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def is_active(self) -> bool:
        """Whether the pod has neither finished nor begun to terminate."""
        return not self.finished and self.deletion_time is None

    @property
    def long_running(self) -> tuple[Container, ...]:
        """The ordinary containers and the sidecars."""
        return tuple(container for container in self.containers if container.role is not Role.INIT)

    def ended_runs(self) -> Iterator[tuple[str, ContainerState, Run]]:
        """Yield each container's last run, unless it ended because the pod completed, or was deleted or evicted."""
        if self.phase != "Succeeded" and self.deletion_time is None and not self.disrupted:
            for container in self.long_running:
                if (state := self.states.get(container.name)) and state.last_run:
                    yield container.name, state, state.last_run

    def restarts_on(self, slot: Slot) -> bool:
        """Whether a resize of this value would restart its container."""
        return any(c.name == slot.container and slot.resource in c.restarts_on for c in self.containers)

    def running_at(self, slot: Slot) -> int:
        """Return the request or limit that the container runs with, or 0 if it is not set.

        While a resize is under way, this is the smaller of the value in the spec and the one that the kubelet reports.
        """
        return min(filter(None, (self.reported.get(slot), self.sizes.get(slot))), default=0)

    def is_pending_for_resources(self, overdue_before: float) -> bool:
        """Whether the pod has been unschedulable since that time, for lack of free CPU or memory on the nodes."""
        return bool(
            self.unschedulable and self.unschedulable.lacks_resources and self.unschedulable.since <= overdue_before
        )

    def follows_a_refusal(self, now: float) -> bool:
        """Whether the webhook marked this pod as created after a refused attempt, and did so recently.

        While that is recent, the owner's events still say why the attempt was refused.
        """
        return self.refused_at is not None and now - self.created < 10 * MINUTE

    def is_ours(self, slot: Slot) -> bool:
        """Whether we set this value, by a resize or at the pod's creation."""
        if slot in self.changed:
            return self.changed[slot].by_us
        return self.original.get(slot.container, self.sizes).get(slot) != self.sizes.get(slot)

    @classmethod
    def parse(cls, body: Json) -> Self:
        """Parse a pod or a pod template."""
        metadata, spec, status = body.get("metadata", {}), body["spec"], body.get("status", {})
        listed = [
            *((c, Role.SIDECAR if c.get("restartPolicy") == "Always" else Role.INIT) for c in _inits(spec)),
            *((c, Role.APP) for c in spec["containers"]),
        ]
        statuses = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
        pod_level = {slot.dimension: amount for slot, amount in parse_resources("", spec.get("resources")).items()}
        conditions = {condition["type"]: condition for condition in status.get("conditions", ())}
        sizes = with_implied_requests(_sizes_of([c for c, _ in listed]))
        untouched = {c["name"]: of_container(c["name"], sizes) for c, _ in listed if metadata.get("generation", 1) == 1}

        return cls(
            name=metadata.get("name", ""),
            containers=tuple(
                Container(
                    c["name"], role, _restarts_on(c), _has_huge_pages(c), Heap.parse(c, spec), memory_volumes(c, spec)
                )
                for c, role in listed
            ),
            sizes=sizes,
            original=untouched | recorded_sizes(metadata, TEMPLATE_ANNOTATION),
            changed=changes_of(metadata, sizes),
            refused_at=refused_at(metadata),
            reported=_sizes_of(statuses),
            allocated={
                slots_of(s["name"])[REQUESTS[resource]]: amount
                for s in statuses
                for resource, amount in parse_amounts(s.get("allocatedResources")).items()
            },
            overhead=parse_amounts(spec.get("overhead")),
            pod_level=pod_level,
            uid=metadata.get("uid", ""),
            resource_version=metadata.get("resourceVersion", ""),
            generate_name=metadata.get("generateName", ""),
            created=parse_time(metadata.get("creationTimestamp")),
            labels=metadata.get("labels", {}),
            annotations=Annotations.parse(metadata.get("annotations", {}), [c["name"] for c in spec["containers"]]),
            images={c["name"]: c.get("image", "") for c, _ in listed},
            states=container_states(status),
            controller=controller_of(metadata),
            priority_class=spec.get("priorityClassName") or None,
            priority=spec.get("priority", 0),
            preempts=spec.get("preemptionPolicy") != "Never",
            has_deadline="activeDeadlineSeconds" in spec,
            has_cross_namespace_affinity=_has_cross_namespace_affinity(spec),
            placement=Placement.parse(spec),
            node=spec.get("nodeName"),
            phase=status.get("phase", "Pending"),
            ready_since=_since(conditions.get("Ready", {}), "True"),
            unready_since=_since(conditions.get("Ready", {}), "False"),
            unschedulable=None if spec.get("nodeName") else _unschedulable(conditions.get("PodScheduled", {})),
            deletion_time=parse_time(metadata.get("deletionTimestamp")) or None,
            disrupted=conditions.get("DisruptionTarget", {}).get("status") == "True",
            resize=_resize_state(conditions),
            unresizable=_why_unresizable(metadata, spec, statuses, has_pod_level=bool(pod_level)),
        )


def controller_of(metadata: Json) -> Ref | None:
    """Return the controller from an object's owner references, or None if it has none."""
    owners = metadata.get("ownerReferences", ())
    # A static pod is owned by its Node, which is not a workload.
    return next((Ref(o["kind"], o["name"]) for o in owners if o.get("controller") and o["kind"] != "Node"), None)


def _inits(spec: Json) -> list[Json]:
    return spec.get("initContainers") or []


def _sizes_of(containers: list[Json]) -> dict[Slot, int]:
    return {slot: amount for c in containers for slot, amount in parse_resources(c["name"], c.get("resources")).items()}


def _restarts_on(container: Json) -> frozenset[Resource]:
    policies = container.get("resizePolicy", ())
    restarting = [Resource(p["resourceName"]) for p in policies if p["restartPolicy"] == "RestartContainer"]
    return frozenset(restarting) if restarting else _NO_RESOURCES


def _has_huge_pages(container: Json) -> bool:
    return any(name.startswith("hugepages-") for name in container.get("resources", {}).get("limits", ()))


def _has_cross_namespace_affinity(spec: Json) -> bool:
    if "affinity" not in spec:
        return False
    terms = []
    for kind in ("podAffinity", "podAntiAffinity"):
        rules = spec.get("affinity", {}).get(kind, {})
        terms += rules.get("requiredDuringSchedulingIgnoredDuringExecution", [])
        terms += [rule["podAffinityTerm"] for rule in rules.get("preferredDuringSchedulingIgnoredDuringExecution", ())]
    return any(term.get("namespaces") or "namespaceSelector" in term for term in terms)


def _since(condition: Json, status: str) -> float | None:
    """Return when the condition took on this status, or None if it has another status."""
    return parse_time(condition.get("lastTransitionTime")) if condition.get("status") == status else None


def _unschedulable(scheduled: Json) -> Unschedulable | None:
    if scheduled.get("reason") != "Unschedulable":
        return None
    lacks_resources = any(f"Insufficient {resource}" in scheduled.get("message", "") for resource in Resource)
    return Unschedulable(_since(scheduled, "False") or 0.0, lacks_resources)


def _resize_state(conditions: Mapping[str, Json]) -> ResizeState | None:
    for condition in (conditions.get("PodResizePending", {}), conditions.get("PodResizeInProgress", {})):
        if (since := _since(condition, "True")) is not None:
            return ResizeState(condition.get("reason", ""), condition.get("message", ""), since)
    return None


def _why_unresizable(metadata: Json, spec: Json, statuses: list[Json], *, has_pod_level: bool) -> str | None:
    if has_pod_level:
        return "it sets pod-level resources"
    if "kubernetes.io/config.mirror" in metadata.get("annotations", {}):
        return "it is a static pod"
    if spec.get("os", {}).get("name") == "windows":
        return "it runs on Windows"
    apps = {container["name"] for container in spec["containers"]}
    if any(s["name"] in apps and "running" in s.get("state", {}) and "resources" not in s for s in statuses):
        return "its node does not support in-place resize"
    return None
