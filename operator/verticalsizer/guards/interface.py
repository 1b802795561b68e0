"""The interface that every guard implements."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from verticalsizer.api.status_stored import GuardState
from verticalsizer.kube.pod import Container, Pod
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.sizes import Side, Slot
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.allocation import Hold, PodAllocation
from verticalsizer.model.constraint import Constraint
from verticalsizer.model.finding import Finding
from verticalsizer.model.recommendation import Recommendation, RecommendationPair
from verticalsizer.model.timing import Timing
from verticalsizer.model.usage import WorkloadUsage
from verticalsizer.model.usage_stats import WorkloadStats
from verticalsizer.model.workload import PodSet, Workload
from verticalsizer.reasons import Cause


@dataclass(frozen=True, slots=True)
class GuardContext:
    """What a guard may read, besides the workload."""

    snapshot: Snapshot  # It holds no object of another workload. See `planner/split_snapshot.py`.
    timing: Timing
    usage: WorkloadUsage
    stats: WorkloadStats

    @property
    def now(self) -> float:
        return self.timing.now


class Guard:
    """One safety check. A guard overrides only the methods that it needs, and each of them is a pure function.

    The methods are listed in the order in which the planner's stages call them.
    """

    # The model of what the guard stores in status, if it stores anything. It reads and writes that with
    # `workload.state` and `workload.with_state`. New state is saved before the plan that follows from it is acted on.
    state: ClassVar[type[GuardState] | None] = None

    def nodes_to_read(self, workload: Workload, snapshot: Snapshot) -> Iterable[str]:
        """Select: name the nodes whose free capacity the plan must know for this guard's sake."""
        return ()

    def observe(self, workload: Workload, context: GuardContext) -> Workload:
        """Observe: look at the pods and their usage, and return the workload with the guard's new state."""
        return workload

    def advice_only(self, workload: Workload, snapshot: Snapshot) -> Cause | None:
        """Recommend, and admission: return a reason to publish targets but leave the workload's pods alone."""
        return None

    def constraints(self, workload: Workload, pod_set: PodSet, context: GuardContext) -> Iterable[Constraint]:
        """Recommend: constrain the requests and limits of a pod set."""
        return ()

    def holds(
        self, workload: Workload, pod_sets: Sequence[tuple[PodSet, RecommendationPair]], context: GuardContext
    ) -> tuple[Workload, Mapping[str, Hold]]:
        """Allocate: before quota is shared, name the pods that must wait with a part of their resize."""
        return workload, {}

    def gate(
        self, workload: Workload, pods: Mapping[str, PodAllocation], context: GuardContext
    ) -> tuple[Workload, Mapping[str, PodAllocation]]:
        """Act: have the last word on the size that each pod is sent. Both mappings are by pod name."""
        return workload, pods

    def findings(
        self, workload: Workload, pod_set: PodSet, target: Recommendation, context: GuardContext
    ) -> Iterable[Finding]:
        """Report: say what status should tell the user. The pod set and its target are the ones that status shows."""
        return ()

    def new_pod_constraints(self, workload: Workload, snapshot: Snapshot) -> Iterable[Constraint]:
        """Admission: constrain `workload.newest`, a pod that is being created.

        The pod gets the target from status, which already meets the guard's `constraints`. So this is only for what
        that target cannot know, such as a newer template. There is no usage here, only the stored state.
        """
        return ()


def managed_limits(workload: Workload, pod: Pod, resource: Resource) -> Iterator[tuple[Container, Slot]]:
    """Yield each long-running container whose resource we may change, with the slot of its limit."""
    for container in pod.long_running:
        if resource in workload.spec.managed(container.name):
            yield container, Slot(container.name, Side.LIMIT, resource)
