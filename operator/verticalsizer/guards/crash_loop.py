"""Handles containers that keep failing: a resize may restart them, and status does not call them `AtTarget`."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from verticalsizer.guards.interface import Guard, GuardContext
from verticalsizer.guards.restore_template import restored_limits
from verticalsizer.kube.container_state import ContainerState
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.sizes import UNBOUNDED, Side, Slot
from verticalsizer.model.finding import Finding, Problem
from verticalsizer.model.recommendation import Recommendation
from verticalsizer.model.workload import PodSet, Workload
from verticalsizer.reasons import Cause, Reason


class CrashLoopGuard(Guard):
    def observe(self, workload: Workload, context: GuardContext) -> Workload:
        restored = restored_limits(workload)
        return workload.with_pods(lambda pod: _restartable_if_failing(pod, restored, context.now))

    def findings(
        self, workload: Workload, pod_set: PodSet, target: Recommendation, context: GuardContext
    ) -> Iterator[Finding]:
        for pod in workload.pods:
            may_be_our_doing = workload.spec.sizes_new_pods or pod.sizes != pod.template
            for name, state, run in pod.ended_runs() if may_be_our_doing else ():
                if state.is_crash_looping(context.now) and (run.exit_code or not workload.is_batch):
                    how = "OOM-killed" if state.oom_killed else f"exit code {run.exit_code}"
                    problem = f"container {name} keeps crashing ({how})"
                    yield Problem(Cause(Reason.CRASHING, problem, _advice(pod, name)), pod.name)


def _restartable_if_failing(pod: Pod, restored: Collection[Slot], now: float) -> Pod:
    """Ignore the `resizePolicy` of a container that has just been OOM-killed, or has crashed under a lowered limit.

    It is restarting anyway, so a resize that restarts it costs nothing.
    """

    def is_failing(container: str, resource: Resource) -> bool:
        state = pod.states.get(container, ContainerState())
        is_restored = Slot(container, Side.LIMIT, resource) in restored
        return (resource is Resource.MEMORY and state.was_just_killed(now)) or (
            is_restored and state.has_just_ended(now)
        )

    restartable = frozenset(c.name for c in pod.containers for r in c.restarts_on if is_failing(c.name, r))
    if not restartable:
        return pod
    containers = tuple(
        c._replace(restarts_on=frozenset(r for r in c.restarts_on if not is_failing(c.name, r))) for c in pod.containers
    )
    return replace(pod, containers=containers, restartable=restartable)


def _advice(pod: Pod, container: str) -> str:
    limits = (Slot(container, Side.LIMIT, resource) for resource in Resource)
    if any(0 < pod.sizes.get(limit, 0) < (pod.template.get(limit) or UNBOUNDED) for limit in limits):
        return "Its limits are lower than its template's. If that lasts, delete the pod"
    return "No limit of it is lower than its template's. Read its log"
