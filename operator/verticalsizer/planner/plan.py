"""The plan for one namespace. It is a pure function of the snapshot, the usage, the stored state and the time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from verticalsizer.allocator.allocate import allocate
from verticalsizer.guards.interface import GuardContext
from verticalsizer.guards.registry import (
    collect_constraints,
    collect_findings,
    collect_holds,
    gate,
    observe,
    why_advice_only,
)
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.finding import Finding
from verticalsizer.model.plan import Plan
from verticalsizer.model.recommendation import RecommendationPair
from verticalsizer.model.timing import Timing
from verticalsizer.model.usage import WorkloadUsage
from verticalsizer.model.workload import PodSet, Workload
from verticalsizer.planner.fault_isolation import WorkloadRunner
from verticalsizer.planner.pod_sets import split_into_pod_sets, with_templates
from verticalsizer.planner.select import Selection
from verticalsizer.reasons import Cause
from verticalsizer.recommender.recommend import Recommender
from verticalsizer.updater.act import act
from verticalsizer.usage.stats import workload_stats


def plan(
    selection: Selection,
    snapshot: Snapshot,
    usage: Mapping[Ref, WorkloadUsage],
    timing: Timing,
    backoff: Mapping[str, Cause],
    pause: Callable[[], None] = lambda: None,
) -> Plan:
    """Run the stages in order. Each one reads only the results of those before it.

    `backoff` has the uids of the pods that we do not write to for now, and why. `pause` is called between workloads, so
    that the caller can let more urgent work go first.
    """
    # 1. Select: which pods belong to which sizer. `select` has run already, since it says which usage to read.
    run = WorkloadRunner(selection.workloads, pause)
    run.update(lambda workload: with_templates(workload, snapshot))

    # 2. Observe: statistics from the usage, and what each guard learns from the pods.
    stats = run.each(lambda workload: workload_stats(workload, usage, snapshot, timing.now))
    context = {key: GuardContext(snapshot, timing, usage.get(key.ref) or WorkloadUsage(), stats[key]) for key in stats}
    run.update(lambda workload: observe(workload, context[workload.key]))

    # 3. Recommend: a target for each set of like pods, from its usage and the guards' constraints.
    pod_sets = run.each(split_into_pod_sets)
    advice_only = run.each(lambda workload: why_advice_only(workload, snapshot))
    recommended = run.each(lambda w: _recommend(w, pod_sets[w.key], advice_only[w.key], context[w.key]))
    recommendations = {pod_set.key: each for pairs in recommended.values() for pod_set, each in pairs}

    # 4. Allocate: each target's share of quota and of its nodes, with some pods held back by the guards.
    holds = run.update_and_collect(
        lambda workload: collect_holds(workload, recommended[workload.key], context[workload.key])
    )
    allocations = run.together(
        lambda workloads: allocate(
            workloads, pod_sets, recommendations, holds, backoff, selection.sizers, snapshot, timing
        )
    )

    # 5. Act: the guards have the last word on each pod's size. Then the pod is resized or evicted, or it waits.
    gated = run.update_and_collect(lambda workload: gate(workload, allocations.pods, context[workload.key]))
    allocations = replace(allocations, pods=gated)
    updates, resizes = run.together(
        lambda workloads: act(
            workloads, stats, pod_sets, recommendations, allocations, backoff, selection.sizers, snapshot, timing
        )
    )

    # 6. Report: what the guards have to say. `status/` renders the plan once the API server has answered its actions.
    def report(workload: Workload) -> list[Finding]:
        main = pod_sets[workload.key][0]
        target = allocations.new_pod_target(main.key, recommendations)
        return collect_findings(workload, main, target, context[workload.key])

    findings = run.each(report)
    return Plan(
        workloads=list(run.workloads.values()),
        stats=stats,
        advice_only=advice_only,
        pod_sets=pod_sets,
        recommendations=recommendations,
        allocations=allocations,
        updates=updates,
        resizes=[resize for resize in resizes if resize.workload in run.workloads],
        findings=findings,
        failures=run.failures,
    )


def _recommend(
    workload: Workload, pod_sets: Sequence[PodSet], advice_only: Cause | None, context: GuardContext
) -> list[tuple[PodSet, RecommendationPair]]:
    results = []
    for pod_set in pod_sets:
        constraints = collect_constraints(workload, pod_set, context)
        recommender = Recommender(workload, pod_set, context.stats.on(pod_set.node), constraints, context.snapshot)
        results.append((pod_set, recommender.recommend(advice_only)))
    return results
