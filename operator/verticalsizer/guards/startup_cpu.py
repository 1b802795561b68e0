"""Gives a container the CPU that its earlier starts used, which can be far more than it needs afterwards.

A starting pod gets that as its request until it is ready. `allocator/startup_boost.py` finds the spare capacity.
"""

from collections.abc import Iterable, Iterator

from verticalsizer.api.spec import SizerSpec
from verticalsizer.api.spec_enums import Mode
from verticalsizer.guards.interface import Guard, GuardContext, managed_limits
from verticalsizer.kube.pod import Pod, QosClass
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.sizes import Side, Slot
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.constraint import Constraint, Effect
from verticalsizer.model.usage_stats import padded
from verticalsizer.model.workload import PodSet, Workload
from verticalsizer.reasons import CapReason


class StartupCpuGuard(Guard):
    def nodes_to_read(self, workload: Workload, snapshot: Snapshot) -> Iterable[str]:
        pods = workload.pods if workload.stored.startup_cpu else ()
        return [pod.node for pod in pods if pod.node and pod.ready_since is None]

    def constraints(self, workload: Workload, pod_set: PodSet, context: GuardContext) -> Iterator[Constraint]:
        for container, limit in managed_limits(workload, pod_set.pod, Resource.CPU):
            if not (cpu := context.stats.on(pod_set.node)[container.name].startup_cpu):
                continue
            can_boost = _can_boost(workload.spec, pod_set.pod, container.name)
            if can_boost:
                yield Constraint(Effect.STARTUP_BOOST, limit.request, cpu, CapReason.START_UP)
            # A Burstable pod keeps a limit that is high enough for its start. A Guaranteed pod would have to keep the
            # request too, so it does that only if the boost cannot be taken back.
            if not can_boost or QosClass.GUARANTEED not in (pod_set.qos, workload.spec.qos_class):
                padding = workload.spec.managed(container.name)[Resource.CPU].padding_percent
                yield Constraint(Effect.FLOOR, limit, padded(cpu, Resource.CPU, padding), CapReason.START_UP)

    def new_pod_constraints(self, workload: Workload, snapshot: Snapshot) -> Iterator[Constraint]:
        for name, cpu in workload.stored.startup_cpu.items():
            if _can_boost(workload.spec, workload.newest, name):
                yield Constraint(Effect.STARTUP_BOOST, Slot(name, Side.REQUEST, Resource.CPU), cpu, CapReason.START_UP)


def _can_boost(spec: SizerSpec, pod: Pod, container: str) -> bool:
    """Whether a resize can take the boost back later, without restarting the container."""
    policy = spec.managed(container).get(Resource.CPU)
    is_resizable = not pod.restarts_on(Slot(container, Side.REQUEST, Resource.CPU)) and not pod.unresizable
    return bool(policy and policy.shrink) and is_resizable and spec.mode is not Mode.INITIAL
