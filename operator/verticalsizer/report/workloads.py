"""`status.workloads`: for each container, the way from its usage to its target."""

from collections.abc import Sequence
from typing import Any

from verticalsizer.model.quantity import format_quantity, round_up
from verticalsizer.model.sizes import Json, format_resources
from verticalsizer.sizing.plan import WorkloadPlan

_EARLIER_ADVICE = ("usage", "need", "target", "cappedBy")


def workload_entries(plans: Sequence[WorkloadPlan], earlier: Sequence[Json]) -> list[Json]:
    earlier_containers = {(w["kind"], w["name"], c["name"]): c for w in earlier for c in w.get("containers", ())}
    entries: list[Json] = []
    for plan in plans:
        workload, cohort = plan.group.workload, plan.target.goal.cohort
        containers = [
            _container_entry(plan, container.name, earlier_containers.get((*workload, container.name), {}))
            for container in cohort.shape.long_running
            if container.name in cohort.estimates
        ]
        recreation = plan.disruption.record if plan.disruption else plan.recreation
        entries.append(
            {
                "kind": workload.kind,
                "name": workload.name,
                "pods": len(plan.group.pods),
                "qosClass": cohort.tier.value,
                "containers": containers,
            }
            | ({"recreation": recreation.written()} if recreation else {})
        )
    return entries


def marked_stale(earlier: Sequence[Json]) -> list[Json]:
    return [{**w, "containers": [{**c, **_stale_advice(c)} for c in w.get("containers", ())]} for w in earlier]


def _stale_advice(earlier: Json) -> Json:
    return (
        {key: earlier[key] for key in _EARLIER_ADVICE if key in earlier} | {"stale": True}
        if "target" in earlier
        else {}
    )


def _container_entry(plan: WorkloadPlan, name: str, earlier: Json) -> Json:
    goal = plan.target.goal
    estimate = goal.cohort.estimates[name]
    entry: dict[str, Any] = {
        "name": name,
        "template": format_resources(name, goal.cohort.template),
        "current": format_resources(name, goal.pod.reported or goal.pod.sizes),
    }
    if not estimate.figures:
        return entry | dict(_stale_advice(earlier))
    entry["usage"] = {
        resource.value: {
            "percentile": format_quantity(resource, round_up(figures.typical, resource.unit)),
            "peak": format_quantity(resource, round_up(figures.peak, resource.unit)),
        }
        for resource, figures in estimate.figures.items()
    }
    entry["need"] = format_resources(name, goal.need)
    entry["target"] = format_resources(name, goal.sizes)
    caps = [
        {"resource": resource.value, "reason": cap.reason.value} | ({"name": cap.name} if cap.name else {})
        for container, resource, cap in goal.caps
        if container == name
    ]
    return entry | ({"cappedBy": caps} if caps else {})
