"""Raises the CPU limit of a container that is severely throttled. Its usage cannot show how much it needs."""

from collections.abc import Iterator

from verticalsizer.guards.growth_cap import highest_allowed_limit
from verticalsizer.guards.horizontal_autoscaler import request_under_autoscaler
from verticalsizer.guards.interface import Guard, GuardContext
from verticalsizer.guards.limit_raise_record import (
    LimitRaise,
    LimitRaises,
    nodes_affected,
    raise_lifetime,
    raises_for,
    unexpired_raise,
    with_raises,
)
from verticalsizer.kube.quantity import CORE, Resource
from verticalsizer.kube.sizes import Side, Slot
from verticalsizer.model.constraint import Constraint
from verticalsizer.model.usage import SEVERE_THROTTLING, ContainerUsage
from verticalsizer.model.workload import PodSet, Workload
from verticalsizer.reasons import CapReason

# A container that uses this share of its limit is held down by the limit, so its request is raised as well.
_PINNED_SHARE = 0.8
_RECENT_SAMPLES = 3


class CpuThrottlingGuard(Guard):
    state = LimitRaises

    def observe(self, workload: Workload, context: GuardContext) -> Workload:
        records = []
        for name in workload.managed_containers:
            if policy := workload.spec.managed(name).get(Resource.CPU):
                last = unexpired_raise(workload, name, CapReason.THROTTLED, context.now - raise_lifetime(policy))
                usage = context.usage.containers.get(name)
                records.append(_after_throttling(workload, name, last, usage, context.now) if usage else last)
        return with_raises(workload, CapReason.THROTTLED, records)

    def constraints(self, workload: Workload, pod_set: PodSet, context: GuardContext) -> Iterator[Constraint]:
        for record in raises_for(workload, CapReason.THROTTLED, pod_set.node).values():
            for floor in record.floors():
                # A larger request would change how a HorizontalPodAutoscaler scales, so then only the limit rises.
                if floor.slot.side is Side.LIMIT or not request_under_autoscaler(
                    workload, pod_set, floor.slot, context
                ):
                    yield floor


def _after_throttling(
    workload: Workload, container: str, last: LimitRaise | None, usage: ContainerUsage, now: float
) -> LimitRaise | None:
    """Raise the limit by the throttled share. A reading counts only if all of it is after the last raise or resize."""
    if not usage.throttled_now or (last and usage.throttled_since <= last.time):
        return last
    recent = usage.samples[Resource.CPU].values[-_RECENT_SAMPLES:] if Resource.CPU in usage.samples else ()
    slot, policy = Slot(container, Side.LIMIT, Resource.CPU), workload.spec.managed(container)[Resource.CPU]
    for pod in workload.pods:
        share, limit, template = usage.throttled_now.get(pod.name, 0), pod.running_at(slot), pod.template.get(slot, 0)
        is_before_resize = slot in pod.changed and usage.throttled_since <= pod.changed[slot].time
        is_lowered = limit < template and pod.is_ours(slot)  # RestoreTemplateGuard answers that case.
        if share < SEVERE_THROTTLING or not limit or is_lowered or is_before_resize:
            continue
        base = template or (last.base if last else limit)
        raised = min(round(limit * (1 + min(share, 1))), highest_allowed_limit(policy, base))
        if not last or raised > last.limit or not last.applies_on(pod.node):
            is_pinned = any(cores * CORE >= _PINNED_SHARE * limit for cores in recent)
            last = LimitRaise(
                container=container,
                cause=CapReason.THROTTLED,
                time=now,
                base=base,
                seen_at=limit,
                request=max(raised if is_pinned else 0, last.request if last else 0),
                limit=max(raised, last.limit if last else 0),
                nodes=nodes_affected(last, workload, pod),
            )
    return last
