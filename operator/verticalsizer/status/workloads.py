"""`status.workloads`: for each container, the way from its usage to its target."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from verticalsizer.allocator.startup_boost import boosted_cpu
from verticalsizer.api.sizer import Sizer
from verticalsizer.api.status import (
    CappedBy,
    ContainerStatus,
    NodeGroupStatus,
    ResourceUsage,
    UsageStatus,
    WorkloadStatus,
)
from verticalsizer.guards.registry import write_guard_states
from verticalsizer.kube.quantity import Resource, format_quantity, round_up
from verticalsizer.kube.sizes import Json, Slot, format_resources, max_sizes, parse_resources
from verticalsizer.kube.times import format_duration
from verticalsizer.model.growth_baseline import first_limits, is_template_lost
from verticalsizer.model.plan import Plan
from verticalsizer.model.recommendation import Recommendation
from verticalsizer.model.usage_stats import UsageStats
from verticalsizer.model.workload import PodSet, Workload
from verticalsizer.reasons import CapReason

# The fields of a container that follow from its usage. They are kept, and marked stale, while there is no usage.
_ADVICE = ("usage", "need", "target", "held_by_quota", "startup_cpu", "estimated_from", "capped_by")
_MAX_NODE_GROUPS, _MAX_NODES_NAMED = 10, 5


def workload_entry(workload: Workload, plan: Plan, earlier: WorkloadStatus | None = None) -> WorkloadStatus:
    pod_set, stats = plan.main_set(workload), plan.stats[workload.key].containers
    target, advice_only = plan.target(pod_set), plan.advice_only[workload.key]
    before = {container.name: container for container in earlier.containers} if earlier else {}
    return WorkloadStatus(
        kind=workload.ref.kind,
        name=workload.ref.name,
        pods=len(workload.pods),
        qos_class=pod_set.qos.value,
        advice_only=advice_only.reason.value if advice_only else None,
        raised_until=max(filter(None, (remark.raised_until for remark in plan.remarks(workload))), default=None),
        recreation=plan.updates[workload.key].recreation,
        guards=write_guard_states(workload.guard_states.values()) or None,
        per_node=_node_groups(workload, plan) or None,
        containers=tuple(
            _container_entry(each.name, workload, pod_set, stats[each.name], target, before.get(each.name))
            for each in pod_set.pod.long_running
            if each.name in stats
        ),
    )


def earlier_entries(sizer: Sizer, now: float) -> Sequence[WorkloadStatus]:
    """Return the entries in status, without advice that rests on usage which `ignoreBefore` has excluded since."""
    generations = {sizer.status.observed_generation, *(each.observed_generation for each in sizer.slices)}
    spec, is_edited = sizer.spec, generations != {sizer.generation}
    if spec and spec.ignore_before and (is_edited or now - spec.ignore_before < spec.min_history):
        return [without_fields(entry, _ADVICE) for entry in sizer.status.workloads]
    return sizer.status.workloads


def marked_stale(entry: WorkloadStatus) -> WorkloadStatus:
    if all(each.stale or each.target is None for each in entry.containers):
        return entry
    containers = (each if each.target is None else each.changed(stale=True) for each in entry.containers)
    return entry.changed(containers=tuple(containers))


def without_fields(entry: WorkloadStatus, names: Iterable[str]) -> WorkloadStatus:
    """Remove these fields from each container of an entry."""
    return entry.changed(containers=tuple(each.changed(**dict.fromkeys(names)) for each in entry.containers))


def _container_entry(
    name: str,
    workload: Workload,
    pod_set: PodSet,
    stats: UsageStats,
    target: Recommendation,
    earlier: ContainerStatus | None,
) -> ContainerStatus:
    pod = pod_set.pod
    # A first limit is forgotten once the target does without that limit.
    first = {
        s: n for s, n in first_limits(workload, pod_set, name).items() if s in target.target or not stats.resources
    }
    fields: dict[str, Any] = {
        "name": name,
        "image": pod.images.get(name, ""),
        "template": None if is_template_lost(workload, pod_set, name) else format_resources(name, pod.template),
        "first_limits": format_resources(name, first)["limits"] if first else None,
        "current": format_resources(name, pod.reported or pod.sizes),
    }
    if not stats.resources:
        return ContainerStatus(**fields, **_fields_without_usage(name, fields["template"], target, earlier))

    boost = boosted_cpu(target.bounds, target.target).get(name)
    return ContainerStatus(
        **fields,
        **_cap_fields(name, target),
        usage=UsageStatus(cpu=_usage(stats, Resource.CPU), memory=_usage(stats, Resource.MEMORY)),
        need=format_resources(name, target.bounds.need),
        target=format_resources(name, target.target),
        startup_cpu=format_quantity(Resource.CPU, boost) if boost else None,
        estimated_from=str(stats.borrowed_from) if stats.borrowed_from else None,
        peaks=stats.peaks if stats.peaks.working_set or stats.peaks.with_cache else None,
    )


def _fields_without_usage(
    name: str, template: Json | None, target: Recommendation, earlier: ContainerStatus | None
) -> dict[str, Any]:
    """Keep the last advice if it was for the same template. A guard may have raised it, and new pods need that too."""
    fields: dict[str, Any] = {"peaks": earlier.peaks if earlier else None}
    if earlier and earlier.target is not None and earlier.template == template:
        fields |= {advice: getattr(earlier, advice) for advice in _ADVICE} | {"stale": True}
    if raised := {resource for container, resource in target.raised_by_guards if container == name}:
        last_target = {**target.target, **parse_resources(name, fields.get("target"))}
        sizes = max_sizes([last_target, {s: n for s, n in target.target.items() if s.resource in raised}])
        fields |= {"target": format_resources(name, sizes), "stale": True} | _cap_fields(name, target)
    return fields


def _cap_fields(container: str, target: Recommendation) -> dict[str, Any]:
    caps = [
        CappedBy(resource=resource.value, reason=reason.value, name=name or None)
        for resource in Resource
        for reason, name in target.caps_on(container, resource)
    ]
    held = sorted({cap.resource for cap in caps if cap.reason == CapReason.RESOURCE_QUOTA})
    return {"capped_by": caps, "held_by_quota": held or None} if caps else {}


def _usage(stats: UsageStats, resource: Resource) -> ResourceUsage:
    own = stats.resources[resource]
    return ResourceUsage(
        percentile=format_quantity(resource, round_up(own.unpadded_need, resource.unit)),
        peak=format_quantity(resource, round_up(own.peak, resource.unit)),
        window=format_duration(own.adaptive.window) if own.adaptive else None,
        padding_percent=own.adaptive.padding_percent if own.adaptive else None,
    )


def _node_groups(workload: Workload, plan: Plan) -> list[NodeGroupStatus]:
    """Group a DaemonSet's nodes by their target. Only the largest groups are listed, so that status stays small."""
    by_node = {pod_set.node: plan.target(pod_set) for pod_set in plan.pod_sets[workload.key] if pod_set.node}
    groups: dict[frozenset[tuple[Slot, int]], list[str]] = defaultdict(list)
    for node, target in sorted(by_node.items()):
        groups[frozenset((slot, target.target[slot]) for slot in target.bounds.ranges)].append(node)
    return [
        NodeGroupStatus(count=len(nodes), nodes=nodes[:_MAX_NODES_NAMED], targets=dict(sizes))
        for sizes, nodes in sorted(groups.items(), key=lambda item: -len(item[1]))[:_MAX_NODE_GROUPS]
    ]
