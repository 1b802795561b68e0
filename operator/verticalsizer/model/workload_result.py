"""What the stages that look at one workload alone have produced. A later plan can use it again."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.allocation import Hold, PodAllocation
from verticalsizer.model.finding import Finding
from verticalsizer.model.recommendation import Recommendation, RecommendationPair
from verticalsizer.model.usage_stats import WorkloadStats
from verticalsizer.model.workload import PodSet, PodSetKey, Workload, WorkloadKey
from verticalsizer.model.workload_inputs import WorkloadInputs
from verticalsizer.reasons import Cause


class Proposal(NamedTuple):
    """What a workload asks for, before quota and nodes are shared out."""

    inputs: WorkloadInputs
    loading: Mapping[Ref, bool]  # For each usage that it has read, whether that was still loading. Empty in an outage.
    time: float
    workload: Workload  # With what the guards have learnt so far.
    stats: WorkloadStats
    advice_only: Cause | None
    pod_sets: Sequence[PodSet]
    recommendations: Mapping[PodSetKey, RecommendationPair]
    holds: Mapping[str, Sequence[Hold]]  # By pod name.


class WorkloadResult(NamedTuple):
    """A proposal, what it was allocated, and what the guards made of that."""

    proposal: Proposal
    allocated: Mapping[str, PodAllocation]  # By pod name.
    target: Recommendation  # For a new pod.
    workload: Workload  # With all that the guards have learnt.
    gated: Mapping[str, PodAllocation]  # By pod name.
    findings: Sequence[Finding]

    @property
    def has_new_guard_state(self) -> bool:
        return self.workload.guard_states != self.proposal.inputs.workload.guard_states


class Reusable(NamedTuple):
    """The results of a plan, as the next plan is given them."""

    shared: Snapshot  # What all of them have read, without the nodes and the time.
    results: Mapping[WorkloadKey, WorkloadResult]
    # The results that newer samples or the time may have overtaken. They keep their share of quota and their entry in
    # status, but nothing is done because of them.
    expired: Collection[WorkloadKey] = ()
    # How many more results the plan renews only because status now has their targets. Any others expire instead.
    renewals_left: int = 0


NOTHING_TO_REUSE = Reusable(Snapshot(""), {})
