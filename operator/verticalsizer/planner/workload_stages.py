"""The stages that look at one workload alone. Each returns its earlier result if its inputs are still the same."""

from collections.abc import Mapping
from dataclasses import dataclass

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
from verticalsizer.model.allocation import NamespaceAllocation
from verticalsizer.model.timing import Timing
from verticalsizer.model.usage import WorkloadUsage
from verticalsizer.model.usage_stats import WorkloadStats
from verticalsizer.model.workload_inputs import WorkloadInputs
from verticalsizer.model.workload_result import Proposal, WorkloadResult
from verticalsizer.planner.pod_sets import split_into_pod_sets, with_templates
from verticalsizer.recommender.recommend import Recommender
from verticalsizer.usage.stats import workload_stats


@dataclass(frozen=True, slots=True)
class WorkloadStages:
    shared: Snapshot  # The part of the namespace that belongs to no one workload.
    usage: Mapping[Ref, WorkloadUsage]
    timing: Timing

    def propose(self, inputs: WorkloadInputs, earlier: WorkloadResult | None) -> Proposal:
        usage = {ref: self.usage[ref] for ref in inputs.usage_refs if ref in self.usage}
        loading = {ref: each.loading for ref, each in usage.items()}
        if earlier and earlier.proposal.inputs == inputs and earlier.proposal.loading == loading:
            return earlier.proposal

        # Observe: statistics from the usage, and what each guard learns from the pods.
        snapshot = inputs.objects.added_to(self.shared)
        workload = with_templates(inputs.workload, snapshot)
        stats = workload_stats(workload, inputs.stand_ins, usage, self.shared.largest_node_cpu, self.timing.now)
        context = self._context(workload.ref, snapshot, stats)
        workload = observe(workload, context)

        # Recommend: a target for each set of like pods, from its usage and the guards' constraints.
        pod_sets, advice_only, pairs = split_into_pod_sets(workload), why_advice_only(workload, snapshot), []
        for pod_set in pod_sets:
            constraints = collect_constraints(workload, pod_set, context)
            recommender = Recommender(workload, pod_set, stats.on(pod_set.node), constraints, self.shared)
            pairs.append((pod_set, recommender.recommend(advice_only)))
        recommendations = {pod_set.key: pair for pod_set, pair in pairs}

        workload, holds = collect_holds(workload, pairs, context)
        return Proposal(
            inputs, loading, self.timing.now, workload, stats, advice_only, pod_sets, recommendations, holds
        )

    def review(
        self, proposal: Proposal, allocations: NamespaceAllocation, earlier: WorkloadResult | None
    ) -> WorkloadResult:
        """Give the guards the last word on each pod's size, and collect what they have to say in status."""
        workload, main = proposal.workload, proposal.pod_sets[0]
        allocated = {pod.name: allocations.pods[pod.name] for pod in workload.pods if pod.name in allocations.pods}
        target = allocations.new_pod_target(main.key, proposal.recommendations)
        if earlier and earlier.proposal is proposal and (earlier.allocated, earlier.target) == (allocated, target):
            return earlier

        context = self._context(workload.ref, proposal.inputs.objects.added_to(self.shared), proposal.stats)
        workload, gated = gate(workload, allocated, context)
        findings = collect_findings(workload, main, target, context)
        return WorkloadResult(proposal, allocated, target, workload, gated, findings)

    def _context(self, ref: Ref, snapshot: Snapshot, stats: WorkloadStats) -> GuardContext:
        return GuardContext(snapshot, self.timing, self.usage.get(ref) or WorkloadUsage(), stats)
