"""Turns what the guards have found into bounds on each container's size."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from verticalsizer.model.hints import UNBOUNDED
from verticalsizer.model.pod import Container, Pod, QosClass
from verticalsizer.model.quantity import Resource
from verticalsizer.model.reasons import Bound, Cap, CapReason
from verticalsizer.model.sizes import Side, Sizes, Slot
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.spec import Mode, Spec
from verticalsizer.sizing.goals.cohort import Cohort
from verticalsizer.sizing.goals.estimate import padded
from verticalsizer.sizing.goals.restraint import Restraint
from verticalsizer.sizing.guards.ceiling import growth_ceiling
from verticalsizer.sizing.guards.horizontal import request_under_scaler
from verticalsizer.sizing.guards.trouble import is_restored
from verticalsizer.sizing.guards.user_raises import floors_of

_RAISED_BY = {Resource.MEMORY: (CapReason.OOM_KILL, CapReason.INHERITED), Resource.CPU: (CapReason.THROTTLED,)}
_THROTTLED_REQUEST = (Side.REQUEST, CapReason.THROTTLED)


def restrained(cohort: Cohort, snapshot: Snapshot, raised_in_place: Mapping[str, Sizes]) -> Cohort:
    raised = floors_of(cohort.shape, cohort.group, raised_in_place.get(cohort.shape.name, {}))
    restraints = {
        (container.name, resource): _restraint(cohort, container, resource, raised, snapshot)
        for container in cohort.shape.long_running
        for resource in cohort.group.spec.managed(container.name)
    }
    return replace(cohort, restraints=restraints)


def can_lend_cpu(spec: Spec, pod: Pod, container: str) -> bool:
    """Start-up CPU is lent only where a quiet resize can take it back."""
    policy = spec.managed(container).get(Resource.CPU)
    is_quiet = not pod.restarts_on(Slot(container, Side.REQUEST, Resource.CPU)) and not pod.unresizable
    return bool(policy and policy.shrinks) and is_quiet and spec.mode is not Mode.INITIAL


def sized_from_memory_limit(container: Container) -> Cap | None:
    """What takes its own size from the memory limit at start, and so needs the template's."""
    if container.heap.follows_limit or container.heap.may_follow_limit:
        return Cap(CapReason.HEAP)
    return Cap(CapReason.MEMORY_VOLUME) if container.memory_volumes >= UNBOUNDED else None


def _restraint(
    cohort: Cohort, container: Container, resource: Resource, raised: Sizes, snapshot: Snapshot
) -> Restraint:
    name, group, is_memory = container.name, cohort.group, resource is Resource.MEMORY
    request = request_under_scaler(cohort, name, resource, snapshot)
    minimum = dict(cohort.shape.annotations.minimums).get(Slot(name, Side.REQUEST, resource))
    floors = [(side, bound) for side, bound in _floors(cohort, container, resource) if bound.amount]
    if request:  # under an autoscaler, throttling is for the limit to answer
        floors = [(side, bound) for side, bound in floors if (side, bound.cap.reason) != _THROTTLED_REQUEST]
    rescue = {side: bound.amount for side, bound in floors if bound.cap.reason is CapReason.OOM_KILL}
    keeps_template_limit = sized_from_memory_limit(container) if is_memory else None
    if is_restored(cohort.shape, name, resource, group.notes):
        keeps_template_limit = Cap(CapReason.RESTORED)
        rescue[Side.LIMIT] = max(rescue.get(Side.LIMIT, 0), cohort.template.get(Slot(name, Side.LIMIT, resource), 0))
    return Restraint(
        request=request,
        request_floors=tuple(bound for side, bound in floors if side is Side.REQUEST),
        limit_floors=tuple(bound for side, bound in floors if side is Side.LIMIT),
        minimum=Bound(minimum, Cap(CapReason.ANNOTATION)) if minimum else None,
        raised={s: Bound(n, Cap(CapReason.RAISED)) for s in Side if (n := raised.get(Slot(name, s, resource)))},
        keeps_template_limit=keeps_template_limit,
        heap=container.heap.floor if is_memory else 0,
        volumes=container.memory_volumes if is_memory else 0,
        ceiling=growth_ceiling(cohort, container, resource),
        no_shrink=_no_shrink(cohort, name, resource),
        rescue=rescue,
    )


def _no_shrink(cohort: Cohort, container: str, resource: Resource) -> Cap | None:
    notes = cohort.group.notes
    if not cohort.group.spec.managed(container)[resource].shrinks:
        return Cap(CapReason.SHRINK_OFF)
    if notes.refusal:  # a resize would pass the policy that forbids the size, since that sees only new pods
        return Cap(CapReason.CREATION_REFUSED)
    if cohort.node and notes.setback and any(slot[::2] == (container, resource) for slot in notes.setback.sizes):
        return Cap(CapReason.SHRINK_UNDONE, notes.setback.pod)
    return None


def _floors(cohort: Cohort, container: Container, resource: Resource) -> Iterator[tuple[Side, Bound]]:
    name, group = container.name, cohort.group
    for cause in _RAISED_BY[resource]:
        if (raised := group.notes.raises.get((name, cause))) and raised.holds_on(cohort.node):
            yield Side.REQUEST, Bound(raised.request, Cap(cause))
            yield Side.LIMIT, Bound(raised.limit, Cap(cause))
    if resource is Resource.MEMORY and container.heap.follows_request:
        # Its usage would fall with each shrink, and so lead to the next.
        yield Side.REQUEST, Bound(cohort.template.get(Slot(name, Side.REQUEST, resource), 0), Cap(CapReason.HEAP))
    setback = group.notes.setback
    if setback and (not cohort.node or cohort.shape.name == setback.pod):
        for side in Side:
            yield (
                side,
                Bound(setback.sizes.get(Slot(name, side, resource), 0), Cap(CapReason.SHRINK_UNDONE, setback.pod)),
            )
    if resource is Resource.CPU and (start_up := cohort.estimates[name].start_up):
        # A Guaranteed limit is the request too, so there the CPU is lent for the start alone.
        is_guaranteed = QosClass.GUARANTEED in (cohort.tier, cohort.target_tier)
        if not is_guaranteed or not can_lend_cpu(group.spec, cohort.shape, name):
            yield (
                Side.LIMIT,
                Bound(padded(start_up, resource, group.spec.managed(name)[resource]), Cap(CapReason.START_UP)),
            )
