"""Protects runtimes that size their heap at start, such as the JVM and Node.js. Past usage says little about them.

`kube/pod_spec_hints.py` reads the heap settings from a container's command, environment and image.
"""

from collections.abc import Iterator

from verticalsizer.guards.interface import Guard, GuardContext, managed_limits
from verticalsizer.guards.oom_kill import rescued_limit
from verticalsizer.kube.quantity import MI, Resource, round_up
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.constraint import Constraint, Effect
from verticalsizer.model.workload import PodSet, Workload
from verticalsizer.reasons import CapReason

_JVM_LIMIT_OVER_HEAP = 4  # By default a JVM takes a quarter of the limit as its heap.


class RuntimeHeapGuard(Guard):
    def constraints(self, workload: Workload, pod_set: PodSet, context: GuardContext) -> Iterator[Constraint]:
        for container, limit in managed_limits(workload, pod_set.pod, Resource.MEMORY):
            heap, template = container.heap, pod_set.template
            if heap.floor:
                yield Constraint(Effect.LIMIT_COVERS, limit, heap.floor, CapReason.HEAP)

            if heap.follows_limit or heap.may_follow_limit:
                yield Constraint(Effect.KEEP_TEMPLATE_LIMIT, limit, template.get(limit, 0), CapReason.HEAP)
                if stats := context.stats.on(pod_set.node)[container.name].resources.get(Resource.MEMORY):
                    amount = round_up(_JVM_LIMIT_OVER_HEAP * stats.peak, MI)
                    yield Constraint(Effect.ADDED_LIMIT_FLOOR, limit, amount, CapReason.HEAP)

            if heap.follows_limit and template.get(limit) and pod_set.current.get(limit):
                # Such a heap grows into any limit, so only an OOM kill shows that it needs more.
                amount = max(template[limit], rescued_limit(workload, container.name, pod_set.node))
                yield Constraint(Effect.CEILING, limit, amount, CapReason.HEAP)

            if heap.follows_request and (request := template.get(limit.request)):
                # Its usage would fall with each shrink, and so cause the next one.
                yield Constraint(Effect.FLOOR, limit.request, request, CapReason.HEAP, needs_usage=True)

    def new_pod_constraints(self, workload: Workload, snapshot: Snapshot) -> Iterator[Constraint]:
        """The pod's heap settings may be newer than the target in status."""
        template = workload.newest.template
        for container, limit in managed_limits(workload, workload.newest, Resource.MEMORY):
            heap, own_limit = container.heap, template.get(limit)
            if not own_limit:
                floor = heap.floor
            elif heap.follows_limit or heap.may_follow_limit:
                floor = own_limit
            else:
                floor = min(heap.floor + container.memory_volumes, own_limit)
            if floor:
                yield Constraint(Effect.FLOOR, limit, floor, CapReason.HEAP)
            if heap.follows_request:
                yield Constraint(Effect.FLOOR, limit.request, template.get(limit.request, 0), CapReason.HEAP)
