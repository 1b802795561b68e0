"""Restores the template's limit after a kill, a crash, throttling or a failed start under a limit that we lowered.

The limit comes back in one step, and stays until the template's resources change or `ignoreBefore` is set. A canary
that is resized in place cannot show that a container can start at its new size, so this applies at any later time.
"""

from collections.abc import Iterable, Iterator
from typing import Annotated

from pydantic import Field, WithJsonSchema

from verticalsizer.api.status_field_types import ContainerName, PodName, Resources, StatusModel, Time
from verticalsizer.api.status_stored import GuardState
from verticalsizer.guards.interface import Guard, GuardContext
from verticalsizer.guards.reapply_raised_limit import is_being_nudged
from verticalsizer.kube.container_state import MAX_STARTUP_TIME, Run
from verticalsizer.kube.pod import Pod, Role
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.sizes import Side, Slot, format_resources, of_container, parse_resources
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.times import MINUTE
from verticalsizer.model.constraint import Constraint, Effect
from verticalsizer.model.finding import Finding, Problem, Remark
from verticalsizer.model.recommendation import Recommendation
from verticalsizer.model.usage import NOTABLE_THROTTLING
from verticalsizer.model.workload import PodSet, Workload
from verticalsizer.reasons import CapReason, Cause, Reason

_SHORTEST_START_TIMEOUT = 30  # Seconds that a start may take, however short the operator's interval is.
_RESTART_TAKES = 2 * MINUTE  # After a resize whose resizePolicy restarts the container.
_STARTING = Cause(Reason.STARTING, "it has not become ready yet under a limit that we lowered")
_FAILURES = {
    "OOMKill": "an OOM kill",
    "Crash": "a crash",
    "Throttling": "throttling",
    "FailedStart": "a start that did not become ready",
}


class RestoredLimit(StatusModel):
    container: ContainerName
    resource: Annotated[Resource, WithJsonSchema({"type": "string"})] = Field(description="cpu or memory.")
    cause: str = Field(description="OOMKill, Crash, Throttling or FailedStart.")
    pod: PodName
    time: Time = Field(description="When.")
    template: Resources = Field(description="Its template's size then. An edit of that ends this.")

    @property
    def slot(self) -> Slot:
        return Slot(self.container, Side.LIMIT, self.resource)

    def is_for(self, pod: Pod) -> bool:
        """Whether the pod has the template under which the failure happened."""
        return parse_resources(self.container, self.template) == of_container(self.container, pod.template)


class RestoredLimits(GuardState):
    outlives_workload = True
    needs_rescue = True

    restored: tuple[RestoredLimit, ...] = Field(
        default=(), description="Limits that are the template's again, after trouble under a lower one."
    )


class RestoreTemplateGuard(Guard):
    state = RestoredLimits

    def observe(self, workload: Workload, context: GuardContext) -> Workload:
        stored = workload.state(RestoredLimits).restored
        found = [*_new_failures(workload, context), *_lost_records(workload, context.now)]
        if not stored and not found:
            return workload

        def still_apply(records: Iterable[RestoredLimit]) -> dict[Slot, RestoredLimit]:
            pods = workload.pods or (workload.newest,)
            latest = {record.slot: record for record in records}
            return {
                slot: record
                for slot, record in latest.items()
                if record.time >= workload.spec.ignore_before and any(map(record.is_for, pods))
            }

        records = still_apply(stored)
        for slot, record in still_apply(found).items():
            # A stored record keeps its time, unless the failure is now under a newer template.
            if slot not in records or (record.is_for(workload.newest) and not records[slot].is_for(workload.newest)):
                records[slot] = record
        return workload.with_state(RestoredLimits(restored=tuple(records[slot] for slot in sorted(records))))

    def constraints(self, workload: Workload, pod_set: PodSet, context: GuardContext) -> Iterator[Constraint]:
        yield from _no_added_limits(workload, pod_set.pod)
        records = [record for record in workload.state(RestoredLimits).restored if record.is_for(pod_set.pod)]
        long_running = {container.name for container in pod_set.pod.long_running}
        # We caused this outage, so we end it even if the sizer has been suspended since.
        is_unfinished = any(
            0 < pod.sizes.get(record.slot, 0) < pod_set.template.get(record.slot, 0) or is_being_nudged(workload, pod)
            for record in records
            if record.container in long_running
            for pod in pod_set.pods
        )
        for record in records:
            limit = pod_set.template.get(record.slot, 0)
            for effect in (Effect.KEEP_TEMPLATE_LIMIT, Effect.RESCUE):
                yield Constraint(effect, record.slot, limit, CapReason.RESTORED, applies_when_paused=is_unfinished)

    def new_pod_constraints(self, workload: Workload, snapshot: Snapshot) -> Iterator[Constraint]:
        pod = workload.newest
        yield from _no_added_limits(workload, pod)
        for slot in restored_limits(workload):
            yield Constraint(Effect.KEEP_TEMPLATE_LIMIT, slot, pod.template.get(slot, 0), CapReason.RESTORED)

    def findings(
        self, workload: Workload, pod_set: PodSet, target: Recommendation, context: GuardContext
    ) -> Iterator[Finding]:
        for pod in workload.pods:
            # Until such a pod is ready, nothing shows that its size works.
            starting = [name for name in pod.states if _seconds_starting(pod, name, context.now) is not None]
            if starting and any(
                s.container in starting and _is_lowered(pod, s) for s in _tightened_limits(pod, workload)
            ):
                yield Problem(_STARTING, pod.name)
        for record in workload.state(RestoredLimits).restored:
            yield Remark(
                f"{workload.ref} container {record.container} keeps its template's {record.resource} limit after "
                f"{_FAILURES.get(record.cause, 'a failure')} in pod {record.pod}, until the template's resources "
                "change or ignoreBefore is set."
            )


def restored_limits(workload: Workload) -> list[Slot]:
    return [record.slot for record in workload.state(RestoredLimits).restored]


def _no_added_limits(workload: Workload, pod: Pod) -> Iterator[Constraint]:
    """Where the template has no limit, restoring it means having none."""
    for slot in restored_limits(workload):
        if not pod.template.get(slot):
            message = (
                f"container {slot.container} kept crashing under the limits that we gave it. Set limits in its template"
            )
            yield Constraint(Effect.NO_ADDED_LIMIT, slot, 0, CapReason.RESTORED, message=message)


def _record(pod: Pod, slot: Slot, cause: str, now: float) -> RestoredLimit:
    template = format_resources(slot.container, pod.template)
    return RestoredLimit(
        container=slot.container, resource=slot.resource, cause=cause, pod=pod.name, time=now, template=template
    )


def _new_failures(workload: Workload, context: GuardContext) -> Iterator[RestoredLimit]:
    for pod in (*workload.finished, *workload.pods):
        for slot in _tightened_limits(pod, workload):
            if cause := _failure_under(slot, pod, workload, context):
                yield _record(pod, slot, cause, context.now)


def _lost_records(workload: Workload, now: float) -> Iterator[RestoredLimit]:
    """If status is lost, the pods still show a failure that we answered with the template's limit."""
    for pod in () if workload.stored.template else workload.pods:
        for name, state, run in pod.ended_runs():
            is_template_known = name in workload.declared_containers or name in pod.original
            for slot, change in pod.changed.items():
                is_our_limit = slot.container == name and slot.side is Side.LIMIT and change.by_us
                is_answer = workload.spec.ignore_before <= run.ended <= change.time
                if is_template_known and is_our_limit and is_answer and pod.sizes[slot] == pod.template.get(slot):
                    yield _record(pod, slot, "OOMKill" if state.oom_killed else "Crash", now)


def _tightened_limits(pod: Pod, workload: Workload) -> Iterator[Slot]:
    """Yield the limits that we have lowered, and those that we have added where the template has none."""
    for slot, amount in pod.sizes.items():
        is_tighter = slot.side is Side.LIMIT and amount and (not pod.template.get(slot) or _is_lowered(pod, slot))
        if is_tighter and pod.is_ours(slot) and slot.resource in workload.spec.managed(slot.container):
            yield slot


def _is_lowered(pod: Pod, slot: Slot) -> bool:
    return pod.sizes[slot] < pod.template.get(slot, 0)


def _failure_under(slot: Slot, pod: Pod, workload: Workload, context: GuardContext) -> str | None:
    """Return how the container has failed under this limit, if it has.

    A crash or a failed start does not tell which limit was too low, so it counts against both.
    """
    ignore_before, is_lowered = workload.spec.ignore_before, _is_lowered(pod, slot)
    if any(each.name == slot.container and each.role is Role.INIT for each in pod.containers):
        run = pod.states[slot.container].last_run if slot.container in pod.states else None
        has_failed = bool(run and run.exit_code and run.ended >= ignore_before and pod.deletion_time is None)
        return "Crash" if is_lowered and has_failed else None

    for name, state, run in pod.ended_runs():
        if name != slot.container or not _ended_under(slot, pod, run, ignore_before):
            continue
        # A container that a liveness probe kills can exit with 0.
        has_failed = bool(run.exit_code) or (run.is_short and not workload.is_batch)
        if state.oom_killed:  # Under a limit that we added, the OOM rescue answers a kill by raising that limit.
            if slot.resource is Resource.MEMORY and is_lowered:
                return "OOMKill"
        elif has_failed and (is_lowered or (run.is_short and state.restarts > 1)):
            return "Crash"

    if not is_lowered or not pod.is_active:
        return None
    measured = context.usage.containers.get(slot.container)
    if slot.resource is Resource.CPU and measured and measured.throttled_now.get(pod.name, 0) > NOTABLE_THROTTLING:
        return "Throttling"
    waited = _seconds_starting(pod, slot.container, context.now) or 0
    is_overdue = waited >= _SHORTEST_START_TIMEOUT and context.now - waited <= context.timing.overdue_before
    return "FailedStart" if is_overdue else None


def _ended_under(slot: Slot, pod: Pod, run: Run, ignore_before: float) -> bool:
    """Whether the run ended after we set this limit, and not because our resize restarted the container."""
    resized = pod.changed[slot].time if slot in pod.changed else 0
    restarts_on_resize = any(pod.restarts_on(slot._replace(resource=resource)) for resource in Resource)
    is_intended = restarts_on_resize and run.began <= resized and run.ended - resized < _RESTART_TAKES
    return run.ended >= max(resized, ignore_before) and not is_intended


def _seconds_starting(pod: Pod, container: str, now: float) -> float | None:
    """Return how long it has run without being ready, if it started a short while ago or has never been ready."""
    state = pod.states.get(container)
    if not state or state.ready or not state.started:
        return None
    was_never_ready = pod.unready_since is not None and pod.unready_since <= state.started
    return now - state.started if was_never_ready or now - state.started <= MAX_STARTUP_TIME else None
