"""Honours the minimums that a pod template sets with `verticalsizer.io/min-cpu` and `verticalsizer.io/min-memory`."""

from collections.abc import Iterable

from verticalsizer.guards.interface import Guard, GuardContext
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.constraint import Constraint, Effect
from verticalsizer.model.workload import PodSet, Workload
from verticalsizer.reasons import CapReason, Cause, Reason


class MinimumAnnotationsGuard(Guard):
    def advice_only(self, workload: Workload, snapshot: Snapshot) -> Cause | None:
        """An annotation that we cannot read was meant to protect the pod, so we change nothing."""
        problem = workload.newest.annotations.problem
        return Cause(Reason.INVALID_ANNOTATION, problem, "Correct the pod template") if problem else None

    def constraints(self, workload: Workload, pod_set: PodSet, context: GuardContext) -> Iterable[Constraint]:
        return _minimums(pod_set.pod)

    def new_pod_constraints(self, workload: Workload, snapshot: Snapshot) -> Iterable[Constraint]:
        return _minimums(workload.newest)


def _minimums(pod: Pod) -> list[Constraint]:
    minimums = dict(pod.annotations.minimums)
    return [
        Constraint(Effect.MINIMUM, slot, amount, CapReason.ANNOTATION) for slot, amount in minimums.items() if amount
    ]
