"""Makes a raised limit take effect on a container that was down when we raised it.

The kubelet raises the pod's own cgroup only when it resizes a running container (kubernetes#138760), so the restarted
container still runs under the old limit. Once we see it running, we nudge it: one resize by 1Mi or 1m, and one back.
"""

from collections.abc import Iterable, Mapping

from pydantic import Field

from verticalsizer.api.status_field_types import ContainerName, PodName, StatusModel
from verticalsizer.api.status_stored import GuardState
from verticalsizer.guards.interface import Guard, GuardContext
from verticalsizer.kube.container_state import ContainerState
from verticalsizer.kube.pod import Pod, QosClass
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.sizes import Side, Slot, request_and_limit
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.times import HOUR
from verticalsizer.model.allocation import PodAllocation
from verticalsizer.model.workload import Workload
from verticalsizer.reasons import Cause, Reason

_MAX_TRIES = 5
_MAX_PODS = 50
_HEALTHY_AFTER = HOUR  # Of running without a restart.
_NEVER_SEEN_RUNNING = Cause(
    Reason.OOM_KILLED,
    "it is still being OOM-killed, and the kubelet applies a higher limit only to a running container",
    "Delete the pod",
)


class Nudge(StatusModel):
    pod: PodName
    container: ContainerName
    restarts: int = Field(description="Its restarts at the last nudge.")
    tries: int = Field(description="How often it was nudged.")
    cpu: bool = Field(default=False, description="Whether its CPU limit was raised too.")


class Nudges(GuardState):
    nudges: tuple[Nudge, ...] = Field(
        default=(), description="Pods whose limit was raised while their container was down."
    )


class ReapplyRaisedLimitGuard(Guard):
    state = Nudges

    def nodes_to_read(self, workload: Workload, snapshot: Snapshot) -> Iterable[str]:
        """If no nudge helps, the pod is evicted, and its replacement must fit on some node."""
        pods = [pod for pod in workload.pods if is_being_nudged(workload, pod)] if workload.spec.may_disrupt else []
        return [node for pod in pods if pod.node for node in snapshot.nodes_for_replacement(pod)]

    def gate(
        self, workload: Workload, pods: Mapping[str, PodAllocation], context: GuardContext
    ) -> tuple[Workload, Mapping[str, PodAllocation]]:
        stored = {nudge.pod: nudge for nudge in workload.state(Nudges).nudges}
        nudges: dict[str, Nudge] = {}
        result = dict(pods)
        for name, allocation in pods.items():
            nudge = stored.get(name) or _raised_while_down(allocation)
            state = allocation.pod.states.get(nudge.container) if nudge else None
            if not nudge or not state or len(nudges) == _MAX_PODS:
                continue
            if not state.started or context.now - state.started <= _HEALTHY_AFTER:
                nudges[name], allocation = _next_step(nudge, state, allocation)
                is_killed = any(each.oom_killed for each in allocation.pod.states.values())
                result[name] = allocation._replace(is_down=is_killed and allocation.pod.ready_since is None)
        if not stored and not nudges:
            return workload, pods
        return workload.with_state(Nudges(nudges=tuple(nudges[name] for name in sorted(nudges)))), result


def is_being_nudged(workload: Workload, pod: Pod) -> bool:
    return any(nudge.pod == pod.name for nudge in workload.state(Nudges).nudges)


def _raised_while_down(allocation: PodAllocation) -> Nudge | None:
    pod = allocation.pod
    for name, state in pod.states.items():
        if state.started or not (state.oom_killed or state.last_run):
            continue
        limits = (Slot(name, Side.LIMIT, resource) for resource in Resource)
        if raised := [slot.resource for slot in limits if allocation.sizes.get(slot, 0) > pod.sizes.get(slot, 0) > 0]:
            return Nudge(pod=pod.name, container=name, restarts=state.restarts, tries=0, cpu=Resource.CPU in raised)
    return None


def _next_step(nudge: Nudge, state: ContainerState, allocation: PodAllocation) -> tuple[Nudge, PodAllocation]:
    pod, sizes = allocation.pod, allocation.sizes
    resources = list(Resource) if nudge.cpu else [Resource.MEMORY]
    slots = [slot for resource in resources for slot in request_and_limit(nudge.container, resource) if slot in sizes]

    if any(pod.sizes.get(slot) != pod.reported.get(slot) for slot in slots):
        # The kubelet is at work. If that is on a nudge, the resize back must wait, or the two would cancel out.
        is_nudge = nudge.tries and all(
            abs(sizes[slot] - pod.sizes.get(slot, 0)) <= slot.resource.unit for slot in slots
        )
        return nudge, allocation._replace(sizes=pod.sizes) if is_nudge else allocation

    has_restarted_at_new_size = state.restarts != nudge.restarts and all(pod.sizes.get(s) == sizes[s] for s in slots)
    if not has_restarted_at_new_size:
        return nudge, allocation
    if not state.started:
        is_never_seen_running = state.oom_killed and not nudge.tries
        return nudge, allocation._replace(cause=_NEVER_SEEN_RUNNING) if is_never_seen_running else allocation
    if nudge.tries >= _MAX_TRIES or nudge.container in pod.restartable:
        return nudge, allocation

    is_guaranteed = allocation.bounds.qos is QosClass.GUARANTEED
    nudged = {slot: sizes[slot] - slot.resource.unit for slot in slots if slot.side is Side.REQUEST or is_guaranteed}
    return nudge.changed(restarts=state.restarts, tries=nudge.tries + 1), allocation._replace(sizes={**sizes, **nudged})
