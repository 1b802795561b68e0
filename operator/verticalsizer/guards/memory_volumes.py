"""Leaves room for `emptyDir` volumes with `medium: Memory`. Their contents count towards the memory limit."""

from collections.abc import Iterator

from verticalsizer.guards.interface import Guard, GuardContext, managed_limits
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.sizes import UNBOUNDED
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.constraint import Constraint, Effect
from verticalsizer.model.workload import PodSet, Workload
from verticalsizer.reasons import CapReason


class MemoryVolumesGuard(Guard):
    def constraints(self, workload: Workload, pod_set: PodSet, context: GuardContext) -> Iterator[Constraint]:
        template, reason = pod_set.template, CapReason.MEMORY_VOLUME
        for container, limit in managed_limits(workload, pod_set.pod, Resource.MEMORY):
            if container.memory_volumes >= UNBOUNDED:
                # A volume with no sizeLimit is as large as the limit. Where there is no limit, the request is all
                # that the template says about the volume's size.
                yield Constraint(Effect.KEEP_TEMPLATE_LIMIT, limit, template.get(limit, 0), reason)
                yield Constraint(Effect.ADDED_LIMIT_FLOOR, limit, template.get(limit.request, 0), reason)
            elif container.memory_volumes:
                yield Constraint(Effect.LIMIT_RESERVES, limit, container.memory_volumes, reason)

    def new_pod_constraints(self, workload: Workload, snapshot: Snapshot) -> Iterator[Constraint]:
        """The pod's volumes may be newer than the target in status."""
        for container, limit in managed_limits(workload, workload.newest, Resource.MEMORY):
            if floor := min(container.memory_volumes, workload.newest.template.get(limit, 0)):
                yield Constraint(Effect.FLOOR, limit, floor, CapReason.MEMORY_VOLUME)
