"""The plan for one namespace. It is a pure function of the snapshot, the usage, the stored state and the time."""

from collections.abc import Mapping
from dataclasses import replace

from verticalsizer.allocator.allocate import allocate
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.plan import Plan
from verticalsizer.model.timing import Timing
from verticalsizer.model.usage import WorkloadUsage
from verticalsizer.model.workload_result import NOTHING_TO_REUSE, Reusable
from verticalsizer.planner.fault_isolation import WorkloadRunner
from verticalsizer.planner.select import Selection
from verticalsizer.planner.split_snapshot import shared_part, without_nodes_and_time
from verticalsizer.planner.workload_stages import WorkloadStages
from verticalsizer.reasons import Cause
from verticalsizer.updater.act import act


def plan(
    selection: Selection,
    snapshot: Snapshot,
    usage: Mapping[Ref, WorkloadUsage],
    timing: Timing,
    backoff: Mapping[str, Cause],
    reusable: Reusable = NOTHING_TO_REUSE,
) -> Plan:
    """Run the stages in order. Each one reads only the results of those before it.

    `backoff` has the uids of the pods that we do not write to for now, and why. A workload whose inputs are unchanged
    keeps its result from `reusable`.
    """
    # 1. Select: which pods belong to which sizer. `select` has run already, since it says which usage to read.
    inputs = {each.workload.key: each for each in selection.inputs}
    run, stages = WorkloadRunner(selection.workloads), WorkloadStages(shared_part(snapshot), usage, timing)
    shared = without_nodes_and_time(stages.shared)
    earlier = reusable.results if reusable.shared == shared else {}
    # A write of many new targets must not make the next rescue wait until all of those workloads are planned again.
    echoes = [
        k for k, old in earlier.items() if k in inputs and inputs[k].differs_only_in_stored_sizes(old.proposal.inputs)
    ]
    postponed = echoes[reusable.renewals_left :]
    inputs |= {key: earlier[key].proposal.inputs for key in postponed}

    # 2. Observe, and 3. Recommend: each workload's targets, from its usage and the guards' constraints.
    proposals = run.each(lambda workload: stages.propose(inputs[workload.key], earlier.get(workload.key)))
    run.workloads = {key: proposal.workload for key, proposal in proposals.items()}
    stats = {key: proposal.stats for key, proposal in proposals.items()}
    pod_sets = {key: proposal.pod_sets for key, proposal in proposals.items()}
    recommendations = {key: pair for each in proposals.values() for key, pair in each.recommendations.items()}
    holds = {pod: own for each in proposals.values() for pod, own in each.holds.items()}

    # 4. Allocate: each target's share of quota and of its nodes, with some pods held back by the guards.
    allocated = run.together(
        lambda workloads: allocate(
            workloads, pod_sets, recommendations, holds, backoff, selection.sizers, snapshot, timing
        )
    )

    # 5. Act: the guards have the last word on each pod's size. Then the pod is resized or evicted, or it waits.
    results = run.each(lambda workload: stages.review(proposals[workload.key], allocated, earlier.get(workload.key)))
    run.workloads = {key: result.workload for key, result in results.items()}
    allocations = replace(allocated, pods={pod: own for each in results.values() for pod, own in each.gated.items()})
    updates, resizes = run.together(
        lambda workloads: act(
            workloads, stats, pod_sets, recommendations, allocations, backoff, selection.sizers, snapshot, timing
        )
    )

    # 6. Report: `status/` renders the plan once the API server has answered its actions.
    expired = {key for key in (*reusable.expired, *postponed) if key in run.workloads and key in earlier}
    planned = Plan(
        workloads=list(run.workloads.values()),
        stats=stats,
        advice_only={key: proposal.advice_only for key, proposal in proposals.items()},
        pod_sets=pod_sets,
        recommendations=recommendations,
        allocations=allocations,
        updates=updates,
        resizes=[resize for resize in resizes if resize.workload in run.workloads],
        findings={key: result.findings for key, result in results.items()},
        failures=run.failures,
        reusable=Reusable(
            shared,
            {key: results[key] for key in run.workloads},
            {key for key in expired if proposals[key] is earlier[key].proposal},
        ),
    )
    return _without_acting_on_old_results(planned, timing)


def _without_acting_on_old_results(planned: Plan, timing: Timing) -> Plan:
    """Resize and disrupt nothing, and store no guard state, for a workload whose result has expired.

    A settled workload's result can be hours old when freed quota or another workload's need gives it something to do.
    Such a result expires here, so that the next plan looks at the present usage first.
    """
    results = planned.reusable.results
    acting = {resize.workload for resize in planned.resizes}
    acting.update(key for key, update in planned.updates.items() if update.disruption)
    learning = {key for key, result in results.items() if result.has_new_guard_state}
    too_old = {key for key in acting | learning if results[key].proposal.time < timing.overdue_before}
    if not (expired := {*planned.reusable.expired, *too_old}):
        return planned

    as_stored = {key: results[key].proposal.inputs.workload.guard_states for key in expired & learning}
    return replace(
        planned,
        workloads=[replace(w, guard_states=as_stored[w.key]) if w.key in as_stored else w for w in planned.workloads],
        updates={key: each.without_disruption() if key in expired else each for key, each in planned.updates.items()},
        resizes=[resize for resize in planned.resizes if resize.workload not in expired],
        reusable=planned.reusable._replace(expired=expired),
    )
