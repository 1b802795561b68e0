"""Everything that a pass knows of one namespace."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from verticalsizer.model.constraints import LimitRule, Quota
from verticalsizer.model.node import Node
from verticalsizer.model.owner import Owner
from verticalsizer.model.pod import Pod, Ref
from verticalsizer.model.sizer import Sizer


@dataclass(frozen=True, slots=True)
class Snapshot:
    namespace: str
    sizers: tuple[Sizer, ...] = ()
    pods: tuple[Pod, ...] = ()
    owners: Mapping[Ref, Owner] = field(default_factory=dict)
    quotas: tuple[Quota, ...] = ()
    limit_rules: tuple[LimitRule, ...] = ()
    nodes: Mapping[str, Node] = field(default_factory=dict)

    def workload_of(self, pod: Pod) -> Ref:
        return self.top_of(pod.controller) if pod.controller else Ref("Pod", pod.name)

    def top_of(self, ref: Ref) -> Ref:
        # Only ReplicaSets and Jobs are passing shells. Two Deployments under one custom resource do different work.
        owner = self.owners.get(ref)
        return owner.controller if owner and owner.controller and ref.kind in ("ReplicaSet", "Job") else ref
