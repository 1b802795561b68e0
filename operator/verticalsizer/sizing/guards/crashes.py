"""Tells how a container's run ended, and which pods are unwell at their size."""

from collections.abc import Iterator
from dataclasses import replace

from verticalsizer.model.clock import MINUTE
from verticalsizer.model.container_state import SIGKILL_EXIT, ContainerState, Run
from verticalsizer.model.pod import Pod
from verticalsizer.model.quantity import BYTE, Resource
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizes import Side, Slot
from verticalsizer.model.usage import WorkloadUsage
from verticalsizer.sizing.groups import Group

_NEAR_THE_LIMIT = 0.85  # the last scrape before a kill is somewhat under it
_BEFORE_THE_KILL = 10 * MINUTE


def own_runs(pod: Pod) -> Iterator[tuple[str, ContainerState, Run]]:
    """Each container's last run, unless it ended because the pod was done, deleted or evicted."""
    if pod.phase != "Succeeded" and pod.gone_by is None and not pod.disrupted:
        for container in pod.long_running:
            if (state := pod.states.get(container.name)) and state.last_run:
                yield container.name, state, state.last_run


def with_unnamed_kills(pod: Pod, usage: WorkloadUsage) -> Pod:
    """Marks exit code 137 near the memory limit as an OOM kill. containerd can report one as a plain error."""
    killed = {
        name: state._replace(oom_killed=run.ended)
        for name, state, run in own_runs(pod)
        if run.exit_code == SIGKILL_EXIT and not state.oom_killed and _was_near_its_limit(pod, name, run, usage)
    }
    return replace(pod, states={**pod.states, **killed}) if killed else pod


def _was_near_its_limit(pod: Pod, container: str, run: Run, usage: WorkloadUsage) -> bool:
    limit = pod.running_at(Slot(container, Side.LIMIT, Resource.MEMORY))
    memory = usage.containers[container].samples.get(Resource.MEMORY) if container in usage.containers else None
    if not limit or not memory:
        return False
    around = (memory.times > run.ended - _BEFORE_THE_KILL - memory.step) & (memory.times < run.ended + memory.step)
    return bool((memory.values[around] >= _NEAR_THE_LIMIT * limit / BYTE).any())


def restartable_if_failing(pod: Pod, group: Group, now: float) -> Pod:
    """A container that is being killed anyway, or crashes under a limit that we lowered, may be restarted for more."""
    freed = {
        (name, resource)
        for name, state in pod.states.items()
        for resource in Resource
        if (resource is Resource.MEMORY and state.was_just_killed(now))
        or ((name, resource) in group.notes.restored and state.has_just_ended(now))
    }
    restarting = frozenset(c.name for c in pod.containers if any((c.name, r) in freed for r in c.restarts_on))
    if not restarting:
        return pod
    containers = tuple(
        c._replace(restarts_on=frozenset(r for r in c.restarts_on if (c.name, r) not in freed)) for c in pod.containers
    )
    return replace(pod, containers=containers, rescued_by_restart=restarting)


def crash_loop(pod: Pod, group: Group, now: float) -> Cause | None:
    """A pod that keeps crashing is not at a good size, whatever its numbers say."""
    if not group.spec.sizes_new_pods and pod.sizes == pod.template:
        return None  # its size is none of our doing
    for name, state, run in own_runs(pod):
        if state.is_crash_looping(now) and (run.exit_code or not group.is_batch):
            how = "OOM-killed" if state.oom_killed else f"exit code {run.exit_code}"
            limits = (Slot(name, Side.LIMIT, resource) for resource in Resource)
            is_lower = any(0 < pod.sizes.get(s, 0) < (pod.template.get(s) or float("inf")) for s in limits)
            way = (
                "Its limits are lower than its template's. If that lasts, delete the pod"
                if is_lower
                else "No limit of it is lower than its template's. Read its log"
            )
            return Cause(Reason.CRASHING, f"container {name} keeps crashing ({how}). {way}")
    return None
