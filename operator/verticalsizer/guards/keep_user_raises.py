"""Keeps a value that someone has raised, in the template or on a running pod, until it has `minHistory` behind it.

That person knows something that the history does not, such as a new release or tonight's import.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Annotated

from pydantic import Field, WithJsonSchema, field_serializer

from verticalsizer.api.status_field_types import Amount, ContainerName, StatusModel, Time
from verticalsizer.api.status_stored import GuardState
from verticalsizer.guards.interface import Guard, GuardContext
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.quantity import format_quantity
from verticalsizer.kube.sizes import DIMENSIONS, Side, Sizes, Slot, max_sizes
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.times import format_duration, format_time
from verticalsizer.model.constraint import Constraint, Effect
from verticalsizer.model.finding import Finding, Remark
from verticalsizer.model.recommendation import Recommendation
from verticalsizer.model.workload import PodSet, Workload
from verticalsizer.reasons import CapReason

_DIMENSIONS = {str(dimension): dimension for dimension in DIMENSIONS}


class TemplateRaise(StatusModel):
    container: ContainerName
    resource: Annotated[str, Field(pattern=f"^({'|'.join(_DIMENSIONS)})$"), WithJsonSchema({"type": "string"})] = Field(
        description="The value, such as limits.memory."
    )
    before: Amount = Field(description="What the template had before.")
    value: Amount = Field(description="What it has now.")
    since: Time | None = Field(default=None, description="When a pod first ran with it.")

    @property
    def slot(self) -> Slot:
        return Slot(self.container, *_DIMENSIONS[self.resource])

    @field_serializer("before", "value")
    def _as_quantity(self, amount: int) -> str:
        return format_quantity(self.slot.resource, amount)

    def applies_to(self, pod: Pod) -> bool:
        """A pod of an earlier template has no part in the raise."""
        return pod.template.get(self.slot, 0) > self.before


class TemplateRaises(GuardState):
    outlives_workload = True

    floors: tuple[TemplateRaise, ...] = Field(
        default=(), description="Values that were raised in the template, and hold for minHistory."
    )


class KeepUserRaisesGuard(Guard):
    state = TemplateRaises

    def observe(self, workload: Workload, context: GuardContext) -> Workload:
        floors = {floor.slot: floor for floor in workload.state(TemplateRaises).floors}
        for floor in template_raises(workload, context):
            known = floors.get(floor.slot)
            if not known:
                floors[floor.slot] = floor
            elif known.value != floor.value:
                floors[floor.slot] = floor.changed(before=min(floor.before, known.before))
        if floors:
            started = (_with_start_time(floors[slot], workload, context.now) for slot in sorted(floors))
            kept = tuple(floor for floor in started if _still_holds(floor, workload, context.now))
            workload = workload.with_state(TemplateRaises(floors=kept))
        return workload.with_pods(lambda pod: _with_manual_raises(pod, workload, context))

    def constraints(self, workload: Workload, pod_set: PodSet, context: GuardContext) -> Iterator[Constraint]:
        pod = pod_set.pod
        floors = workload.state(TemplateRaises).floors
        in_template = {f.slot: min(f.value, pod.template[f.slot]) for f in floors if f.applies_to(pod)}
        for slot, amount in max_sizes([in_template, pod.raised_by_hand]).items():
            if amount:
                yield Constraint(Effect.ABSOLUTE_FLOOR, slot, amount, CapReason.RAISED)

    def new_pod_constraints(self, workload: Workload, snapshot: Snapshot) -> Iterator[Constraint]:
        """The first pod of a rollout arrives before any reconcile has seen its template."""
        for floor in _raised_values(workload.stored.template, workload.newest.template):
            yield Constraint(Effect.ABSOLUTE_FLOOR, floor.slot, floor.value, CapReason.RAISED)

    def findings(
        self, workload: Workload, pod_set: PodSet, target: Recommendation, context: GuardContext
    ) -> Iterator[Finding]:
        floors, min_history = workload.state(TemplateRaises).floors, workload.spec.min_history
        starts = [floor.since for floor in floors if floor.since]
        starts += [pod.changed[slot].time for pod in workload.pods for slot in _set_by_others(pod, workload)]
        until = max(starts) + min_history if starts and max(starts) + min_history > context.now else None
        if any(floor.since is None for floor in floors):
            wait = format_duration(min_history)
            yield Remark(
                f"{workload.ref} keeps what was raised in its template until a pod has run with that for {wait}.", until
            )
        elif until:
            yield Remark(f"{workload.ref} keeps the values that someone raised until {format_time(until)}.", until)


def template_raises(workload: Workload, context: GuardContext) -> list[TemplateRaise]:
    """Return the managed values that have been raised in the template since status last recorded it."""
    if workload.stored.template:
        found = list(_raised_values(workload.stored.template, workload.newest.template))
    else:  # Status does not know the workload yet, but its earlier ReplicaSets still show a recent raise.
        found = []
        for earlier, later in pairwise(context.snapshot.replica_sets.get(workload.ref, ())):
            if context.now < later.created + workload.spec.min_history:
                before = {container.name: earlier.template.sizes for container in earlier.template.containers}
                found += _raised_values(before, later.template.sizes, later.created)
    return [floor for floor in found if floor.slot.resource in workload.spec.managed(floor.container)]


def _raised_values(before: Mapping[str, Sizes], after: Sizes, since: float | None = None) -> Iterator[TemplateRaise]:
    for slot, amount in after.items():
        if slot.container in before and amount > (earlier := before[slot.container].get(slot, 0)):
            resource = str(slot.dimension)
            yield TemplateRaise(container=slot.container, resource=resource, before=earlier, value=amount, since=since)


def _with_start_time(floor: TemplateRaise, workload: Workload, now: float) -> TemplateRaise:
    """A floor's time starts to run once a pod runs with the raised value."""
    pods = (*workload.pods, *workload.finished)
    has_run = any(pod.phase != "Pending" and pod.template.get(floor.slot, 0) >= floor.value for pod in pods)
    return floor.changed(since=int(now)) if floor.since is None and has_run else floor


def _still_holds(floor: TemplateRaise, workload: Workload, now: float) -> bool:
    is_recent = floor.since is None or now < floor.since + workload.spec.min_history
    return is_recent and any(map(floor.applies_to, (workload.newest, *workload.pods)))


def _set_by_others(pod: Pod, workload: Workload) -> Iterator[Slot]:
    for slot, change in pod.changed.items():
        if not change.by_us and slot.resource in workload.spec.managed(slot.container):
            yield slot


def _with_manual_raises(pod: Pod, workload: Workload, context: GuardContext) -> Pod:
    """Mark the values that someone else has set on this pod, and that still hold."""
    kept = {}
    for slot in _set_by_others(pod, workload):
        stats = context.stats.containers.get(slot.container)
        is_recent = context.now < pod.changed[slot].time + workload.spec.min_history
        is_raised_limit = slot.side is Side.LIMIT and pod.sizes[slot] > pod.template.get(slot, 0)
        # Like any other limit, one that was raised by hand is lowered only with a week of history.
        if is_recent or (is_raised_limit and stats and slot.resource not in stats.long_history):
            kept[slot] = pod.sizes[slot]
    return replace(pod, raised_by_hand=kept) if kept else pod
