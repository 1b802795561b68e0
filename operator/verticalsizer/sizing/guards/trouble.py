"""Trouble under a limit that we lowered brings the template's limit back, in one step and for good.

A trial in place cannot show that a container can start at its new size, so this holds at any time after it.
"""

from collections.abc import Iterator
from dataclasses import replace

from verticalsizer.model.clock import MINUTE
from verticalsizer.model.container_state import Run
from verticalsizer.model.moment import Moment
from verticalsizer.model.notes import Notes, Restored
from verticalsizer.model.pod import Pod, Role
from verticalsizer.model.quantity import Resource
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizes import Side, Slot, of_container
from verticalsizer.model.usage import NOTABLE_THROTTLING, WorkloadUsage
from verticalsizer.sizing.groups import Group
from verticalsizer.sizing.guards.crashes import own_runs

LONGEST_START = 15 * MINUTE
_LEAST_PATIENCE = 30  # seconds that a start may take, however short the interval
_RESTART_TAKES = 2 * MINUTE  # for a resize whose resizePolicy restarts the container
_STARTING = Cause(Reason.STARTING, "it has not become ready yet under a limit that we lowered")


def with_restored(group: Group, usage: WorkloadUsage, moment: Moment) -> Notes:
    """The notes, with a record for each limit that has to be the template's."""
    found = {
        (slot.container, slot.resource): Restored(
            int(moment.now), pod.name, cause, of_container(slot.container, pod.template)
        )
        for pod in (*group.ended, *group.pods)
        for slot in _our_limits(pod, group)
        if (cause := _trouble(pod, slot, group, usage, moment))
    }
    found |= _earlier_restores(group, moment)
    templates = [pod.template for pod in group.pods or (group.newest,)]

    def still_hold(records: dict[tuple[str, Resource], Restored]) -> dict[tuple[str, Resource], Restored]:
        return {
            (name, resource): record
            for (name, resource), record in records.items()
            if record.time >= group.spec.ignore_before
            and any(of_container(name, template) == record.template for template in templates)
        }

    earlier = still_hold(dict(group.notes.restored))
    # An earlier record keeps its time, unless the trouble is now under a newer template.
    newer = {key: r for key, r in still_hold(found).items() if key not in earlier or _is_newest(r, key[0], group)}
    kept = {key: r for key, r in earlier.items() if key not in newer or r.template == newer[key].template}
    return replace(group.notes, restored=newer | kept)


def is_restored(pod: Pod, container: str, resource: Resource, notes: Notes) -> bool:
    record = notes.restored.get((container, resource))
    return record is not None and record.template == of_container(container, pod.template)


def unproven_start(pod: Pod, group: Group, now: float) -> Cause | None:
    """Until such a pod is ready, nothing shows that its size works."""
    is_starting = any(
        _is_lowered(pod, slot) and _starting_for(pod, slot.container, now) is not None
        for slot in _our_limits(pod, group)
    )
    return _STARTING if is_starting else None


def _earlier_restores(group: Group, moment: Moment) -> dict[tuple[str, Resource], Restored]:
    """Where status is lost, the pods still show a failure that we answered with the template's limit."""
    return {
        (name, slot.resource): Restored(
            int(moment.now), pod.name, "OOMKill" if state.oom_killed else "Crash", of_container(name, pod.template)
        )
        for pod in (() if group.published.template else group.pods)
        for name, state, run in own_runs(pod)
        for slot, change in pod.changed.items()
        if (slot.container, slot.side) == (name, Side.LIMIT) and change.by_us
        if pod.sizes[slot] == pod.template.get(slot) and name in (*group.declared, *pod.original)
        if group.spec.ignore_before <= run.ended <= change.time
    }


def _is_newest(record: Restored, container: str, group: Group) -> bool:
    return record.template == of_container(container, group.newest.template)


def _our_limits(pod: Pod, group: Group) -> Iterator[Slot]:
    """Those that we lowered, and those that we added where the template has none."""
    for slot, amount in pod.sizes.items():
        is_tighter = slot.side is Side.LIMIT and amount and (not pod.template.get(slot) or _is_lowered(pod, slot))
        if is_tighter and pod.is_ours(slot) and slot.resource in group.spec.managed(slot.container):
            yield slot


def _is_lowered(pod: Pod, slot: Slot) -> bool:
    return pod.sizes[slot] < pod.template.get(slot, 0)


def _trouble(pod: Pod, slot: Slot, group: Group, usage: WorkloadUsage, moment: Moment) -> str | None:
    """A crash or a failed start does not tell which limit was too low, so it counts against both."""
    if any(each.name == slot.container and each.role is Role.INIT for each in pod.containers):
        return "Crash" if _is_lowered(pod, slot) and _has_failed(pod, slot.container, group) else None
    state, run = next(((s, run) for name, s, run in own_runs(pod) if name == slot.container), (None, None))
    if state and run and _ran_under_it(pod, slot, run, group.spec.ignore_before):
        has_failed = bool(run.exit_code) or (run.is_short and not group.is_batch)  # a probe's kill can exit with 0
        if state.oom_killed:  # under a limit that we added, kills and throttling are answered by raising it
            if slot.resource is Resource.MEMORY and _is_lowered(pod, slot):
                return "OOMKill"
        elif has_failed and (_is_lowered(pod, slot) or (run.is_short and state.restarts > 1)):
            return "Crash"
    if not _is_lowered(pod, slot) or not pod.live:
        return None
    measured = usage.containers.get(slot.container)
    if slot.resource is Resource.CPU and measured and measured.throttled_now.get(pod.name, 0) > NOTABLE_THROTTLING:
        return "Throttling"
    waited = _starting_for(pod, slot.container, moment.now)
    return "FailedStart" if waited and waited >= _LEAST_PATIENCE and moment.has_waited(moment.now - waited) else None


def _has_failed(pod: Pod, init_container: str, group: Group) -> bool:
    run = pod.states[init_container].last_run if init_container in pod.states else None
    return bool(run and run.exit_code and run.ended >= group.spec.ignore_before and pod.gone_by is None)


def _ran_under_it(pod: Pod, slot: Slot, run: Run, ignore_before: float) -> bool:
    """Whether the run ended after we set this limit, and not because our resize restarted it."""
    resized = pod.changed[slot].time if slot in pod.changed else 0
    restarts = any(pod.restarts_on(slot._replace(resource=resource)) for resource in Resource)
    is_intended = restarts and run.began <= resized and run.ended - resized < _RESTART_TAKES
    return run.ended >= max(resized, ignore_before) and not is_intended


def _starting_for(pod: Pod, container: str, now: float) -> float | None:
    """For how long it has been running without being ready, if it started a short while ago or never became ready."""
    state = pod.states.get(container)
    if not state or state.ready or not state.started:
        return None
    was_never_ready = pod.unready_since is not None and pod.unready_since <= state.started
    return now - state.started if was_never_ready or now - state.started <= LONGEST_START else None
