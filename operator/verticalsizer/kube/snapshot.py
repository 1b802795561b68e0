"""The state of one namespace at one moment, as far as sizing depends on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter

from verticalsizer.kube.autoscalers import HorizontalScaler
from verticalsizer.kube.limit_range import LimitRule
from verticalsizer.kube.node import Node, NodeLoad, Placement, roomiest
from verticalsizer.kube.owner import CreateFailure, Owner
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.resource_quota import Quota
from verticalsizer.kube.sizes import REQUESTS
from verticalsizer.kube.workload_kinds import BARE_POD, Ref

_MAX_REPLACEMENT_NODES = 50


@dataclass(frozen=True)
class AllowedNodes:
    """The nodes that one placement allows, in the order of the snapshot."""

    nodes: Sequence[Node]

    @cached_property
    def largest(self) -> Sequence[Node]:
        """Enough of them to tell whether a pod would fit on any, if that were empty."""
        return roomiest(self.nodes, lambda node: node.allocatable)

    @cached_property
    def for_replacement(self) -> Sequence[str]:
        by_memory = sorted(self.nodes, key=lambda node: (-node.allocatable.get(Resource.MEMORY, 0), node.name))
        return [node.name for node in by_memory[:_MAX_REPLACEMENT_NODES]]


@dataclass(frozen=True)
class Snapshot:
    namespace: str
    pods: tuple[Pod, ...] = ()
    owners: Mapping[Ref, Owner] = field(default_factory=dict)
    quotas: tuple[Quota, ...] = ()
    pod_counts: tuple[Quota, ...] = ()  # Scoped quotas on the number of pods. They matter when the QoS class changes.
    limit_rules: tuple[LimitRule, ...] = ()
    nodes: Mapping[str, Node] = field(default_factory=dict)
    node_loads: Mapping[str, NodeLoad] = field(default_factory=dict)  # Only for nodes whose headroom matters now.
    pending_elsewhere: tuple[Pod, ...] = ()  # The unschedulable pods of other namespaces.
    horizontal_scalers: tuple[HorizontalScaler, ...] = ()
    vertical_scalers: Mapping[Ref, str] = field(default_factory=dict)  # The names of active VPAs, by their target.
    # By owner, latest first. They are read only after the webhook has noticed a refused pod.
    create_failures: Mapping[Ref, Sequence[CreateFailure]] = field(default_factory=dict)
    taken_at: float = 0.0
    webhook_serving: bool = False
    lowers_memory_limits: bool = True  # Whether a resize may lower a memory limit. On Kubernetes 1.33 it may not.

    def workload_of(self, pod: Pod) -> Ref:
        return self.root_owner(pod.controller) if pod.controller else Ref(BARE_POD.name, pod.name)

    def root_owner(self, ref: Ref) -> Ref:
        """Return the workload of an owner. One that we cannot read is its own workload."""
        owner = self.owners.get(ref)
        return owner.workload if owner else ref

    def owner_of(self, pod: Pod) -> Owner | None:
        """Return the pod's controller, if it is of a built-in kind."""
        return self.owners.get(pod.controller) if pod.controller else None

    def scale_targets(self, workload: Ref) -> tuple[Ref, ...]:
        """Return what an autoscaler may name to reach this workload: itself, or the custom resource that owns it."""
        owner = self.owners.get(workload)
        return (workload, owner.controller) if owner and owner.controller else (workload,)

    def nodes_for_replacement(self, pod: Pod) -> list[str]:
        """Return the pod's own node, and the largest nodes that its replacement may be scheduled to."""
        return [*filter(None, [pod.node]), *self.allowed_by(pod.placement).for_replacement]

    def allowed_by(self, placement: Placement) -> AllowedNodes:
        """Return the nodes that a pod may run on. Most pods share their placement, so each is worked out once."""
        if (allowed := self._allowed_nodes.get(placement)) is None:
            name = placement.named_node
            nodes = self.nodes.values() if name is None else filter(None, [self.nodes.get(name)])
            allowed = self._allowed_nodes[placement] = AllowedNodes(list(filter(placement.allows, nodes)))
        return allowed

    @cached_property
    def _allowed_nodes(self) -> dict[Placement, AllowedNodes]:
        return {}

    @cached_property
    def node_order(self) -> Mapping[str, int]:
        """The position of each node in `nodes`."""
        return {name: position for position, name in enumerate(self.nodes)}

    @cached_property
    def node_lines(self) -> Mapping[str, tuple[Quota, ...]]:
        """A quota line for each resource of each node whose load is known.

        The line's hard limit is the node's allocatable amount, less what other namespaces request there. Their
        `fillNode` surplus is not subtracted, because they give it up when it is needed.
        """
        return {
            name: tuple(
                Quota(f"node {name}", str(REQUESTS[each]), allocatable - requests.get(each, 0) + surplus.get(each, 0))
                for each, allocatable in self.nodes[name].allocatable.items()
            )
            for name, (requests, surplus) in self.node_loads.items()
        }

    @cached_property
    def unfinished_pods(self) -> Mapping[Ref, Sequence[Pod]]:
        """The pods of each workload that have not finished, whichever sizer selects them."""
        found: dict[Ref, list[Pod]] = {}
        for pod in self.pods:
            if not pod.finished:
                found.setdefault(self.workload_of(pod), []).append(pod)
        return found

    @cached_property
    def largest_node_cpu(self) -> int | None:
        return max((node.capacity.get(Resource.CPU, 0) for node in self.nodes.values()), default=None)

    @cached_property
    def newest_pods(self) -> Mapping[Ref, Pod]:
        """The newest pod of each workload, even if it has finished."""
        return {self.workload_of(pod): pod for pod in sorted(self.pods, key=attrgetter("created", "name"))}

    @cached_property
    def replica_sets(self) -> Mapping[Ref, Sequence[Owner]]:
        """The ReplicaSets of each workload, oldest first."""
        found: dict[Ref, list[Owner]] = {}
        for owner in sorted(self.owners.values(), key=lambda owner: owner.created):
            if owner.ref.traits.is_revision:
                found.setdefault(self.root_owner(owner.ref), []).append(owner)
        return found
