"""Holds a request steady while a HorizontalPodAutoscaler scales on its utilization.

The autoscaler keeps usage at a share of the request. Sizing the request to that usage would add replicas, which would
lower the usage and then the request again, without end.
"""

from collections.abc import Iterator

from verticalsizer.guards.interface import Guard, GuardContext, managed_limits
from verticalsizer.kube.quantity import Resource, round_up
from verticalsizer.kube.sizes import Slot
from verticalsizer.model.constraint import Constraint, Effect
from verticalsizer.model.usage_stats import padded
from verticalsizer.model.workload import PodSet, Workload
from verticalsizer.reasons import CapReason


class HorizontalAutoscalerGuard(Guard):
    def constraints(self, workload: Workload, pod_set: PodSet, context: GuardContext) -> Iterator[Constraint]:
        for resource in Resource if context.snapshot.horizontal_scalers else ():
            for _, limit in managed_limits(workload, pod_set.pod, resource):
                if constraint := request_under_autoscaler(workload, pod_set, limit.request, context):
                    yield constraint


def request_under_autoscaler(
    workload: Workload, pod_set: PodSet, slot: Slot, context: GuardContext
) -> Constraint | None:
    """Return the request to hold, if an autoscaler scales on this one.

    At the autoscaler's minimum replicas the request may shrink, and at its maximum it may grow.
    """
    snapshot, (container, _, resource) = context.snapshot, slot
    for scaler in snapshot.horizontal_scalers:
        is_ours = scaler.workload in snapshot.scale_targets(workload.ref)
        if (
            not is_ours
            or not (percent := scaler.target_for(container, resource))
            or scaler.min_replicas == scaler.max_replicas
        ):
            continue
        request = _present_request(workload, pod_set, slot)
        if stats := context.stats.on(pod_set.node)[container].resources.get(resource):
            need = padded(stats.percentile, resource, workload.spec.managed(container)[resource].padding_percent)
            for_usual = round_up(need * 100 // percent, resource.unit)
            # With this request even the peak is within the target, so the autoscaler would never have scaled up.
            for_peak = round_up(max(need, stats.peak) * 100 // percent, resource.unit)
            owner = snapshot.owners.get(scaler.workload)
            replicas = owner.replicas if owner else scaler.replicas
            request = request or for_peak
            if replicas >= scaler.max_replicas:
                request = max(request, for_usual)
            elif replicas == scaler.min_replicas:
                request = min(request, for_peak)
        return (
            Constraint(Effect.FIXED_REQUEST, slot, request, CapReason.HORIZONTAL_SCALER, scaler.name)
            if request
            else None
        )
    return None


def _present_request(workload: Workload, pod_set: PodSet, slot: Slot) -> int | None:
    """Return the last target, so that new replicas match the others. An edit of the template replaces it."""
    stored = workload.stored
    earlier_template = stored.template.get(slot.container)
    if earlier_template is not None and earlier_template.get(slot) != pod_set.template.get(slot):
        return pod_set.template.get(slot)
    is_target_applied = workload.spec.sizes_new_pods and slot.container not in stored.stale
    return (stored.target.get(slot) if is_target_applied else None) or pod_set.current.get(slot)
