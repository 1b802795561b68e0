"""Turns what the guards have found into bounds on each container's size."""

from collections.abc import Iterator
from dataclasses import replace

from verticalsizer.model.pod import Container, Pod, QosClass
from verticalsizer.model.quantity import Resource
from verticalsizer.model.reasons import Bound, Cap, CapReason
from verticalsizer.model.sizes import Side, Sizes, Slot
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.spec import Mode, Spec
from verticalsizer.sizing.goals.cohort import Cohort
from verticalsizer.sizing.goals.estimate import padded
from verticalsizer.sizing.goals.restraint import Restraint
from verticalsizer.sizing.guards.horizontal import request_under_scaler
from verticalsizer.sizing.guards.raises import MOST_TIMES

_RAISED_BY = {Resource.MEMORY: CapReason.OOM_KILL, Resource.CPU: CapReason.THROTTLED}
_THROTTLED_REQUEST = (Side.REQUEST, CapReason.THROTTLED)


def restrained(cohort: Cohort, snapshot: Snapshot) -> Cohort:
    restraints = {
        (container.name, resource): _restraint(cohort, container, resource, snapshot)
        for container in cohort.shape.long_running
        for resource in cohort.group.spec.managed(container.name)
    }
    return replace(cohort, restraints=restraints)


def can_lend_cpu(spec: Spec, pod: Pod, container: str) -> bool:
    """Start-up CPU is lent only where a quiet resize can take it back."""
    policy = spec.managed(container).get(Resource.CPU)
    is_quiet = not pod.restarts_on(Slot(container, Side.REQUEST, Resource.CPU)) and not pod.unresizable
    return bool(policy and policy.shrinks) and is_quiet and spec.mode is not Mode.INITIAL


def heap_floor(container: Container, template: Sizes) -> int:
    """A heap that follows the limit was sized by the template's, which therefore stays."""
    limit = template.get(Slot(container.name, Side.LIMIT, Resource.MEMORY), 0)
    return max(container.heap.floor, limit if container.heap.follows_limit else 0)


def _restraint(cohort: Cohort, container: Container, resource: Resource, snapshot: Snapshot) -> Restraint:
    name, group = container.name, cohort.group
    request = request_under_scaler(cohort, name, resource, snapshot)
    minimum = dict(cohort.shape.annotations.minimums).get(Slot(name, Side.REQUEST, resource))
    floors = [(side, bound) for side, bound in _floors(cohort, container, resource) if bound.amount]
    if request:  # under an autoscaler, throttling is for the limit to answer
        floors = [(side, bound) for side, bound in floors if (side, bound.cap.reason) != _THROTTLED_REQUEST]
    no_shrink = None if group.spec.managed(name)[resource].shrinks else Cap(CapReason.SHRINK_OFF)
    if (setback := group.notes.setback) and any(slot[::2] == (name, resource) for slot in setback.sizes):
        no_shrink = no_shrink or (Cap(CapReason.SHRINK_UNDONE, setback.pod) if cohort.node else None)
    return Restraint(
        request=request,
        request_floors=tuple(bound for side, bound in floors if side is Side.REQUEST),
        limit_floors=tuple(bound for side, bound in floors if side is Side.LIMIT),
        minimum=Bound(minimum, Cap(CapReason.ANNOTATION)) if minimum else None,
        ceiling=_memory_ceiling(cohort, container) if resource is Resource.MEMORY else None,
        no_shrink=no_shrink,
        is_rescue=any(bound.cap.reason is CapReason.OOM_KILL for _, bound in floors),
    )


def _floors(cohort: Cohort, container: Container, resource: Resource) -> Iterator[tuple[Side, Bound]]:
    name, group, cause = container.name, cohort.group, _RAISED_BY[resource]
    if (raised := group.notes.raises.get((name, cause))) and raised.holds_on(cohort.node):
        yield Side.REQUEST, Bound(raised.request, Cap(cause))
        yield Side.LIMIT, Bound(raised.limit, Cap(cause))
    setback = group.notes.setback
    if setback and (not cohort.node or cohort.shape.name == setback.pod):
        for side in Side:
            yield (
                side,
                Bound(setback.sizes.get(Slot(name, side, resource), 0), Cap(CapReason.SHRINK_UNDONE, setback.pod)),
            )
    if resource is Resource.MEMORY:
        yield Side.LIMIT, Bound(heap_floor(container, cohort.template), Cap(CapReason.HEAP))
    elif start_up := cohort.estimates[name].start_up:
        # A Guaranteed limit is the request too, so there the CPU is lent for the start alone.
        is_guaranteed = QosClass.GUARANTEED in (cohort.tier, cohort.target_tier)
        if not is_guaranteed or not can_lend_cpu(group.spec, cohort.shape, name):
            yield (
                Side.LIMIT,
                Bound(padded(start_up, resource, group.spec.managed(name)[resource]), Cap(CapReason.START_UP)),
            )


def _memory_ceiling(cohort: Cohort, container: Container) -> Bound | None:
    raises, limit = cohort.group.notes.raises, Slot(container.name, Side.LIMIT, Resource.MEMORY)
    if not (given := cohort.template.get(limit, 0)) and not cohort.current.get(limit):
        return None  # a request feeds no leak
    killed = raises.get((container.name, CapReason.OOM_KILL))
    killed = killed if killed and killed.holds_on(cohort.node) else None
    if container.heap.follows_limit and given and (not killed or killed.limit < MOST_TIMES * killed.base):
        return Bound(max(heap_floor(container, cohort.template), killed.limit if killed else 0), Cap(CapReason.HEAP))
    filled = raises.get((container.name, CapReason.FOLLOWS_LIMIT))
    if last := killed or filled:
        reason = CapReason.RESCUE_LIMIT if killed else CapReason.FOLLOWS_LIMIT
        return Bound(max(MOST_TIMES * last.base, given, container.heap.floor), Cap(reason))
    return None
