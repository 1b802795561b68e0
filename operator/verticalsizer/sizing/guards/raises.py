"""Notices containers that run into a limit: OOM kills, throttling, and memory that fills whatever it is given."""

from collections.abc import Iterator
from dataclasses import replace

from verticalsizer.model.clock import DAY
from verticalsizer.model.notes import Notes, Raise
from verticalsizer.model.pod import Pod, Role
from verticalsizer.model.quantity import MI, Resource, percent_of, round_up
from verticalsizer.model.reasons import CapReason
from verticalsizer.model.sizes import Side, Slot, request_and_limit
from verticalsizer.model.spec import Policy
from verticalsizer.model.usage import SEVERE_THROTTLING, ContainerUsage, WorkloadUsage
from verticalsizer.sizing.goals.estimate import Estimate
from verticalsizer.sizing.goals.estimates import Estimates
from verticalsizer.sizing.groups import Group
from verticalsizer.sizing.guards.ceiling import highest_limit

_RESCUE_PERCENT, _LEAST_RESCUE = 150, 64 * MI
_PINNED = 0.8  # CPU usage over its limit
_FULL = (0.95, 1.05)  # peak memory over its limit
_MOST_NODES = 100


def with_raises(group: Group, estimates: Estimates, usage: WorkloadUsage, now: float) -> Notes:
    raises = {}
    inits = [container.name for container in group.newest.containers if container.role is Role.INIT]
    for name in (*group.managed, *inits):
        policies = group.spec.managed(name)
        for cause, resource in (
            (CapReason.OOM_KILL, Resource.MEMORY),
            (CapReason.FOLLOWS_LIMIT, Resource.MEMORY),
            (CapReason.INHERITED, Resource.MEMORY),
            (CapReason.THROTTLED, Resource.CPU),
        ):
            if resource not in policies or (name in inits and cause is not CapReason.OOM_KILL):
                continue
            lifetime = DAY if cause is CapReason.FOLLOWS_LIMIT else max(policies[resource].window, DAY)
            last = group.notes.raises.get((name, cause))
            last = last if last and last.time >= max(now - lifetime, group.spec.ignore_before) else None
            if cause is CapReason.OOM_KILL:
                last = _after_kills(group, name, last or _earlier_rescue(group, name, now - lifetime), now)
            elif cause is CapReason.INHERITED:
                last = last or _inherited(group, name, now)
            elif cause is CapReason.FOLLOWS_LIMIT:
                last = _after_filling(group, name, last, estimates[name], now)
            elif name in usage.containers:
                last = _after_throttling(group, name, last, usage.containers[name], now)
            if last:
                raises[name, cause] = last
    return replace(group.notes, raises=raises)


def _kills(group: Group, container: str, since: float) -> Iterator[tuple[float, Pod, Slot]]:
    """When, in which pod, and the value that bounds its memory: its limit, or its request where it has none."""
    request, limit = request_and_limit(container, Resource.MEMORY)
    for pod in (*group.pods, *group.ended):
        state = pod.states.get(container)
        if state and state.oom_killed and state.oom_killed > max(since, group.spec.ignore_before):
            yield state.oom_killed, pod, limit if pod.sizes.get(limit) else request


def _was_resized_since(pod: Pod, slot: Slot, time: float) -> bool:
    """Then the pod's present size is an answer to that kill, and not the size that was killed."""
    return slot in pod.changed and time <= pod.changed[slot].time and pod.sizes[slot] >= pod.template.get(slot, 0)


def _earlier_rescue(group: Group, container: str, since: float) -> Raise | None:
    """Reads a rescue back from the pods where status has lost it, so that it is neither repeated nor undone."""
    request, last = Slot(container, Side.REQUEST, Resource.MEMORY), None
    for time, pod, slot in sorted(_kills(group, container, since), key=lambda kill: kill[0]):
        if _was_resized_since(pod, slot, time) and pod.is_ours(slot):
            size = max(pod.sizes[slot], last.limit if last else 0)
            base = pod.template.get(slot) or size
            last = Raise(time, base, 0, pod.sizes.get(request, 0), size, _with_node(last, group, pod))
    return last


def _inherited(group: Group, container: str, now: float) -> Raise | None:
    """A memory limit that we raised, in a workload that status does not know. It may be a rescue, so it stays."""
    limit, last = Slot(container, Side.LIMIT, Resource.MEMORY), None
    for pod in () if group.published.template or group.spec.fill_step_percent else group.pods:
        if pod.is_ours(limit) and pod.sizes.get(limit, 0) > pod.template.get(limit, 0) > 0:
            size = max(pod.sizes[limit], last.limit if last else 0)
            last = Raise(int(now), pod.template[limit], 0, 0, size, _with_node(last, group, pod))
    return last


def _after_kills(group: Group, container: str, last: Raise | None, now: float) -> Raise | None:
    """A raise follows from the size that was killed, so replicas that die together count as one."""
    trial, policy = group.notes.trial, group.spec.managed(container)[Resource.MEMORY]
    kills = _kills(group, container, last.time if last else now - DAY)
    for time, pod, slot in sorted(kills, key=lambda kill: kill[0]):
        is_answered_by_hand = _was_resized_since(pod, slot, time) and not pod.is_ours(slot)
        if is_answered_by_hand or not (killed := pod.running_at(slot)):
            continue
        is_shrunk = trial and trial.start <= time and (pod.name == trial.pod or not group.is_per_node)
        unshrunk = trial.before.get(slot, 0) if trial and is_shrunk else 0
        template = pod.template.get(slot, 0) if slot.side is Side.LIMIT else 0
        base = template or max(last.base if last else killed, unshrunk)
        before = max(unshrunk, template)  # where we had lowered it, it goes back in one step
        raised = max(before if before > killed else _step_up(killed, policy, base), last.limit if last else 0)
        asked = max(min(killed, raised) if slot.side is Side.LIMIT else raised, last.request if last else 0)
        last = Raise(max(time, int(now)), base, killed, asked, raised, _with_node(last, group, pod))
    return last


def _step_up(killed: int, policy: Policy, base: int) -> int:
    step = round_up(max(percent_of(killed, _RESCUE_PERCENT), killed + _LEAST_RESCUE), MI)
    return min(step, highest_limit(policy, base))


def _after_throttling(
    group: Group, container: str, last: Raise | None, usage: ContainerUsage, now: float
) -> Raise | None:
    """Only a reading taken wholly after the last raise or resize counts for the next."""
    if last and usage.throttled_since <= last.time:
        return last
    recent = usage.samples[Resource.CPU].values[-3:] if Resource.CPU in usage.samples else ()
    slot, policy = Slot(container, Side.LIMIT, Resource.CPU), group.spec.managed(container)[Resource.CPU]
    for pod in group.pods:
        share, limit = usage.throttled_now.get(pod.name, 0), pod.running_at(slot)
        template = pod.template.get(slot, 0)
        is_before_resize = slot in pod.changed and usage.throttled_since <= pod.changed[slot].time
        is_lowered = limit < template and pod.is_ours(slot)  # it goes back to the template's instead
        if share < SEVERE_THROTTLING or not limit or is_lowered or is_before_resize:
            continue
        base = template or (last.base if last else limit)
        raised = min(round(limit * (1 + min(share, 1))), highest_limit(policy, base))
        if not last or raised > last.limit or not last.holds_on(pod.node):
            is_pinned = any(cores * 1000 >= _PINNED * limit for cores in recent)
            asked = max(raised if is_pinned else 0, last.request if last else 0)
            last = Raise(
                int(now), base, limit, asked, max(raised, last.limit if last else 0), _with_node(last, group, pod)
            )
    return last


def _after_filling(group: Group, container: str, last: Raise | None, estimate: Estimate, now: float) -> Raise | None:
    """Page cache fills any limit and is never killed for it, so a limit above the peak would rise without end."""
    limit = max((pod.running_at(Slot(container, Side.LIMIT, Resource.MEMORY)) for pod in group.pods), default=0)
    if not limit or not estimate.figures or (last and now - last.time < DAY / 2):
        return last
    if _FULL[0] * limit <= estimate.figures[Resource.MEMORY].peak <= _FULL[1] * limit:
        return Raise(int(now), last.base if last else limit, limit)
    return last


def _with_node(last: Raise | None, group: Group, pod: Pod) -> tuple[str, ...]:
    """None at all means every node."""
    if not group.is_per_node or not pod.node or (last and not last.nodes):
        return ()
    nodes = sorted({pod.node, *(last.nodes if last else ())})
    return tuple(nodes) if len(nodes) <= _MOST_NODES else ()
