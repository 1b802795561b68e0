"""`status.workloads`: for each container, the way from its usage to its target."""

from collections.abc import Sequence
from typing import Any

from verticalsizer.model.clock import format_duration, format_time
from verticalsizer.model.quantity import Resource, format_quantity, round_up
from verticalsizer.model.sizer import Sizer
from verticalsizer.model.sizes import Json, Slot, format_resources, largest, parse_resources
from verticalsizer.sizing.goals.estimate import Figures
from verticalsizer.sizing.goals.goal import Goal
from verticalsizer.sizing.guards.ceiling import first_limits, is_template_lost
from verticalsizer.sizing.guards.start_up import start_up_cpu
from verticalsizer.sizing.plan import WorkloadPlan

_EARLIER_ADVICE = ("usage", "need", "target", "startupCPU", "estimatedFrom", "cappedBy")
_MOST_NODE_SIZES, _MOST_NODES_NAMED = 10, 5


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
        optional = {
            "adviceOnly": plan.advice_only and plan.advice_only.reason.value,
            "raisedUntil": plan.raised_until and format_time(plan.raised_until),
            "recreation": recreation and recreation.written(),
            "guards": plan.group.notes.written(),
            "perNode": _per_node(plan),
        }
        entries.append(
            {"kind": workload.kind, "name": workload.name, "pods": len(plan.group.pods), "qosClass": cohort.tier.value}
            | {"containers": containers}
            | {key: value for key, value in optional.items() if value}
        )
    return entries


def _per_node(plan: WorkloadPlan) -> list[Json]:
    """The most common sizes, so that status does not grow with the cluster."""
    alike: dict[frozenset[tuple[Slot, int]], list[str]] = {}
    for node, grant in sorted(plan.by_node.items()):
        alike.setdefault(frozenset((slot, grant.goal.sizes[slot]) for slot in grant.goal.ranges), []).append(node)
    return [
        {
            "count": len(nodes),
            "nodes": nodes[:_MOST_NODES_NAMED],
            "targets": [
                {"name": n, **format_resources(n, dict(sizes))} for n in sorted({s.container for s, _ in sizes})
            ],
        }
        for sizes, nodes in sorted(alike.items(), key=lambda item: -len(item[1]))[:_MOST_NODE_SIZES]
    ]


def earlier_workloads(sizer: Sizer, now: float) -> Sequence[Json]:
    """The entries in status, without advice that rests on usage which the spec has since said to ignore."""
    workloads: Sequence[Json] = sizer.status.get("workloads", ())
    spec, is_edited = sizer.spec, sizer.status.get("observedGeneration") != sizer.generation
    if not spec or not spec.ignore_before or not (is_edited or now - spec.ignore_before < spec.min_history):
        return workloads
    return [
        {**w, "containers": [{k: c[k] for k in c if k not in _EARLIER_ADVICE} for c in w.get("containers", ())]}
        for w in workloads
    ]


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
        "image": goal.pod.images.get(name, ""),
        "template": format_resources(name, goal.cohort.template),
        "current": format_resources(name, goal.pod.reported or goal.pod.sizes),
    }
    if is_template_lost(goal.cohort, name):
        del entry["template"]
    # One is forgotten once the target does without that limit.
    if first := {s: n for s, n in first_limits(goal.cohort, name).items() if s in goal.sizes or not estimate.figures}:
        entry["firstLimits"] = format_resources(name, first)["limits"]
    caps = [
        {"resource": resource.value, "reason": cap.reason.value} | ({"name": cap.name} if cap.name else {})
        for resource in Resource
        for cap in goal.caps_on(name, resource)
    ]
    if not estimate.figures:
        entry |= {"peaks": earlier["peaks"]} if "peaks" in earlier else {}
        earlier = earlier if earlier.get("template") == entry.get("template") else {}  # advice for another template
        return entry | dict(_stale_advice(earlier)) | dict(_raised_by_guards(goal, name, earlier, caps))
    entry["usage"] = {resource.value: _usage(resource, figures) for resource, figures in estimate.figures.items()}
    entry["need"] = format_resources(name, goal.need)
    entry["target"] = format_resources(name, goal.sizes)
    lent = start_up_cpu(goal).get(name)
    optional = {
        "startupCPU": lent and format_quantity(Resource.CPU, lent),
        "estimatedFrom": estimate.borrowed_from and str(estimate.borrowed_from),
        "cappedBy": caps,
        "peaks": estimate.peaks.written(),
    }
    return entry | {key: value for key, value in optional.items() if value}


def _usage(resource: Resource, figures: Figures) -> Json:
    amounts = {"percentile": figures.measured_need, "peak": figures.peak}
    chosen = figures.adaptation
    return {key: format_quantity(resource, round_up(amount, resource.unit)) for key, amount in amounts.items()} | (
        {"window": format_duration(chosen.window), "paddingPercent": chosen.padding_percent} if chosen else {}
    )


def _raised_by_guards(goal: Goal, name: str, earlier: Json, caps: Sequence[Json]) -> Json:
    """With no history a guard may still have raised it, and new pods must get that too."""
    raised = {resource for resource in Resource if goal.cohort.restraint(name, resource).raises}
    if not raised:
        return {}
    before = parse_resources(name, earlier.get("target"))
    target = largest([{**goal.sizes, **before}, {slot: n for slot, n in goal.sizes.items() if slot.resource in raised}])
    return {"target": format_resources(name, target), "stale": True} | ({"cappedBy": caps} if caps else {})
