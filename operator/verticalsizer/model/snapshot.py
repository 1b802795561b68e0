"""Everything that a pass knows of one namespace."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from verticalsizer.model.constraints import LimitRule, Quota
from verticalsizer.model.node import Neighbours, Node
from verticalsizer.model.owner import Owner
from verticalsizer.model.pod import Pod, Ref
from verticalsizer.model.quantity import Resource
from verticalsizer.model.scalers import HorizontalScaler
from verticalsizer.model.sizer import Sizer


@dataclass(frozen=True)
class Snapshot:
    namespace: str
    sizers: tuple[Sizer, ...] = ()
    pods: tuple[Pod, ...] = ()
    owners: Mapping[Ref, Owner] = field(default_factory=dict)
    quotas: tuple[Quota, ...] = ()
    pod_counts: tuple[Quota, ...] = ()  # they matter only to a pod that changes its class
    limit_rules: tuple[LimitRule, ...] = ()
    nodes: Mapping[str, Node] = field(default_factory=dict)
    neighbours: Mapping[str, Neighbours] = field(default_factory=dict)  # only for the nodes whose room matters now
    waiting_elsewhere: tuple[Pod, ...] = ()  # unschedulable pods of other namespaces
    horizontal_scalers: tuple[HorizontalScaler, ...] = ()
    vertical_scalers: Mapping[Ref, str] = field(default_factory=dict)
    create_failures: Mapping[Ref, Sequence[str]] = field(default_factory=dict)  # by owner; read only after a refusal
    taken_at: float = 0.0
    webhook_serving: bool = False
    lowers_memory_limits: bool = True  # in place; Kubernetes 1.33 does not

    def workload_of(self, pod: Pod) -> Ref:
        return self.top_of(pod.controller) if pod.controller else Ref("Pod", pod.name)

    def top_of(self, ref: Ref) -> Ref:
        # Only ReplicaSets and Jobs are passing shells. Two Deployments under one custom resource do different work.
        owner = self.owners.get(ref)
        return owner.controller if owner and owner.controller and ref.kind in ("ReplicaSet", "Job") else ref

    def scale_targets(self, workload: Ref) -> tuple[Ref, ...]:
        """What another autoscaler may name to reach it: itself, or the custom resource that owns it."""
        owner = self.owners.get(workload)
        return (workload, owner.controller) if owner and owner.controller else (workload,)

    @cached_property
    def most_cores(self) -> int | None:
        return max((node.capacity.get(Resource.CPU, 0) for node in self.nodes.values()), default=None)

    @cached_property
    def replica_sets(self) -> Mapping[Ref, Sequence[Owner]]:
        """By workload, oldest first."""
        found: dict[Ref, list[Owner]] = {}
        for owner in sorted(self.owners.values(), key=lambda owner: owner.created):
            if owner.ref.kind == "ReplicaSet":
                found.setdefault(self.top_of(owner.ref), []).append(owner)
        return found
