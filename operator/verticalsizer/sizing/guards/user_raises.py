"""A value that someone raises, in the template or on a running pod, is a floor until it has `minHistory` behind it.

They know something that the history does not: a new release, or tonight's import.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

from verticalsizer.model.notes import Floor, Notes
from verticalsizer.model.pod import Pod
from verticalsizer.model.quantity import Resource
from verticalsizer.model.reasons import CapReason
from verticalsizer.model.sizes import Side, Sizes, Slot, largest
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.goals.estimates import Estimates
from verticalsizer.sizing.groups import Group


def with_floors(group: Group, snapshot: Snapshot, now: float) -> Notes:
    """The notes, with a floor for each value that was raised in the template."""
    template, remembered = group.newest.template, group.published.template
    floors, raises = dict(group.notes.floors), dict(group.notes.raises)
    found = _raises(remembered, template) if remembered else _raises_in_rollouts(group, snapshot, now)
    for slot, floor in found:
        if slot.resource not in group.spec.managed(slot.container):
            continue
        if not (known := floors.get(slot)) or known.amount != floor.amount:
            floors[slot] = floor._replace(before=min(floor.before, known.before)) if known else floor
        killed = raises.get((slot.container, CapReason.OOM_KILL))
        if killed and slot.dimension == (Side.LIMIT, Resource.MEMORY) and floor.amount >= killed.limit:
            # Its author has answered the kills. The time stays, so that they are not counted again.
            raises[slot.container, CapReason.OOM_KILL] = killed._replace(seen_at=0, request=0, limit=0)
    pods = (*group.pods, *group.ended)
    floors = {slot: _started(slot, floor, pods, now) for slot, floor in floors.items()}
    kept = {
        slot: floor
        for slot, floor in floors.items()
        if (floor.since is None or now < floor.since + group.spec.min_history)
        and any(pod.template.get(slot, 0) > floor.before for pod in (group.newest, *group.pods))
    }
    return replace(group.notes, floors=kept, raises=raises)


def floors_of(pod: Pod, group: Group, raised_in_place: Sizes) -> Sizes:
    """A pod of an earlier template has no part in a later one's raise."""
    in_template = {
        slot: min(floor.amount, pod.template[slot])
        for slot, floor in group.notes.floors.items()
        if pod.template.get(slot, 0) > floor.before
    }
    return largest([in_template, raised_in_place])


def raised_in_place(group: Group, estimates: Estimates, now: float) -> dict[str, Sizes]:
    """By pod: the values that someone else has set on it, and that still hold."""

    def holds(pod: Pod, slot: Slot) -> bool:
        estimate = estimates.get(slot.container)
        # Like any limit, one that was raised by hand is lowered only with a week of history.
        is_early = slot.side is Side.LIMIT and estimate is not None and slot.resource not in estimate.long_history
        is_recent = now < pod.changed[slot].time + group.spec.min_history
        return is_recent or (is_early and pod.sizes[slot] > pod.template.get(slot, 0))

    found = {pod.name: {s: pod.sizes[s] for s in _set_by_others(pod, group) if holds(pod, s)} for pod in group.pods}
    return {name: sizes for name, sizes in found.items() if sizes}


def raised_until(group: Group, now: float) -> float | None:
    """When the last of its floors ends. A raise that no pod has run with yet has no end so far."""
    starts = [floor.since for floor in group.notes.floors.values() if floor.since]
    starts += [pod.changed[slot].time for pod in group.pods for slot in _set_by_others(pod, group)]
    until = max(starts, default=0) + group.spec.min_history
    return until if until > now else None


def _set_by_others(pod: Pod, group: Group) -> Iterator[Slot]:
    for slot, change in pod.changed.items():
        if not change.by_us and slot.resource in group.spec.managed(slot.container):
            yield slot


def _raises(before: Mapping[str, Sizes], after: Sizes, since: float | None = None) -> Iterator[tuple[Slot, Floor]]:
    for slot, amount in after.items():
        if slot.container in before and amount > (earlier := before[slot.container].get(slot, 0)):
            yield slot, Floor(earlier, amount, since)


def _raises_in_rollouts(group: Group, snapshot: Snapshot, now: float) -> Iterator[tuple[Slot, Floor]]:
    """For a workload that status does not know, its earlier ReplicaSets still show a recent raise."""
    for earlier, later in pairwise(snapshot.replica_sets.get(group.workload, ())):
        if now < later.created + group.spec.min_history:
            before = dict.fromkeys((each.name for each in earlier.template.containers), earlier.template.sizes)
            yield from _raises(before, later.template.sizes, later.created)


def _started(slot: Slot, floor: Floor, pods: tuple[Pod, ...], now: float) -> Floor:
    has_run = any(pod.phase != "Pending" and pod.template.get(slot, 0) >= floor.amount for pod in pods)
    return floor._replace(since=int(now)) if floor.since is None and has_run else floor
