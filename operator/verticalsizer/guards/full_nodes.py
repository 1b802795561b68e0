"""Remembers the nodes on which a DaemonSet's pod could not grow, so that each reconcile reads their load again.

For other workloads the target in status shows which pods still want to grow. A DaemonSet has one target per node, and
status does not hold all of them.
"""

from collections.abc import Iterable, Mapping

from pydantic import Field

from verticalsizer.api.status_stored import GuardState
from verticalsizer.guards.interface import Guard, GuardContext
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.allocation import PodAllocation
from verticalsizer.model.workload import Workload
from verticalsizer.reasons import Reason

_MAX_NODES = 1000


class FullNodes(GuardState):
    full_nodes: tuple[str, ...] = Field(default=(), description="Nodes with too little room for a DaemonSet's pod.")


class FullNodesGuard(Guard):
    state = FullNodes

    def nodes_to_read(self, workload: Workload, snapshot: Snapshot) -> Iterable[str]:
        return workload.state(FullNodes).full_nodes

    def gate(
        self, workload: Workload, pods: Mapping[str, PodAllocation], context: GuardContext
    ) -> tuple[Workload, Mapping[str, PodAllocation]]:
        if not workload.is_per_node:
            return workload, pods
        full = sorted(
            each.pod.node or ""
            for each in pods.values()
            if each.cause and each.cause.reason in (Reason.NODE_FULL, Reason.NODE_TOO_SMALL)
        )
        return workload.with_state(FullNodes(full_nodes=tuple(full[:_MAX_NODES]))), pods
