"""The results of all stages for one namespace, as tables that are joined by key."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from verticalsizer.kube.pod import Pod
from verticalsizer.model.action import Resize, Update
from verticalsizer.model.allocation import NamespaceAllocation
from verticalsizer.model.finding import Finding, Problem, Remark
from verticalsizer.model.recommendation import Recommendation, RecommendationPair
from verticalsizer.model.usage_stats import WorkloadStats
from verticalsizer.model.workload import PodSet, PodSetKey, Workload, WorkloadKey
from verticalsizer.model.workload_result import NOTHING_TO_REUSE, Reusable
from verticalsizer.reasons import Cause, Trait


@dataclass(frozen=True, slots=True)
class Plan:
    workloads: Sequence[Workload]  # With what the guards have learnt. They are ordered by their key.
    stats: Mapping[WorkloadKey, WorkloadStats]
    advice_only: Mapping[WorkloadKey, Cause | None]  # Why a workload's pods are left alone, if they are.
    pod_sets: Mapping[WorkloadKey, Sequence[PodSet]]
    recommendations: Mapping[PodSetKey, RecommendationPair]
    allocations: NamespaceAllocation
    updates: Mapping[WorkloadKey, Update]
    resizes: Sequence[Resize]  # Those that restart no container, in the order in which to send them.
    findings: Mapping[WorkloadKey, Sequence[Finding]]
    failures: Mapping[WorkloadKey, Exception]  # The workloads that could not be planned.
    reusable: Reusable = NOTHING_TO_REUSE  # What the next plan can start from.

    def workloads_of(self, sizer: str) -> list[Workload]:
        first, end = (find(self.workloads, sizer, key=lambda w: w.key.sizer) for find in (bisect_left, bisect_right))
        return list(self.workloads[first:end])

    def main_set(self, workload: Workload) -> PodSet:
        """Return the pod set whose target goes into status."""
        return self.pod_sets[workload.key][0]

    def target(self, pod_set: PodSet) -> Recommendation:
        return self.allocations.new_pod_target(pod_set.key, self.recommendations)

    def pods_with_targets(self, workload: Workload) -> Iterator[tuple[Pod, Recommendation]]:
        """Yield each pod with the workload's target, or in a DaemonSet with the target for the pod's node."""
        main = self.target(self.main_set(workload))
        by_node = {pod_set.node: self.target(pod_set) for pod_set in self.pod_sets[workload.key] if pod_set.node}
        return ((pod, by_node.get(pod.node or "", main)) for pod in workload.pods)

    def qos_blocker(self, workload: Workload) -> str | None:
        """Return what keeps even a new pod out of the QoS class that the sizer names."""
        key = self.main_set(workload).key
        allocation = self.allocations.new_pods[key]
        full = [] if allocation.fits else [shortfall.quota for shortfall in allocation.shortfalls[:3]]
        lacks = ", and ".join(f"ResourceQuota {quota.name} has too little room in {quota.key}" for quota in full)
        return self.recommendations[key].qos_blocker or lacks or None

    def problems(self, workload: Workload) -> list[Problem]:
        return [each for each in self.findings[workload.key] if isinstance(each, Problem)]

    def remarks(self, workload: Workload) -> list[Remark]:
        return [each for each in self.findings[workload.key] if isinstance(each, Remark)]

    def lacks_history(self, workload: Workload) -> bool:
        return self.stats[workload.key].lacks_history

    def is_settled(self, now: float) -> bool:
        """Whether the passing of time alone gives the namespace no work. Only a change in the cluster or usage can."""
        return not self.resizes and all(self.is_workload_settled(workload, now) for workload in self.workloads)

    def is_workload_settled(self, workload: Workload, now: float) -> bool:
        actions = self.updates[workload.key].actions.values()
        return (
            not workload.spec.fill_node
            and all(not isinstance(each, Resize) and Trait.PERMANENT in each.cause.reason.traits for each in actions)
            and not any(problem.pod for problem in self.problems(workload))
            and not any(state.is_waiting(now) for state in workload.guard_states.values())
        )
