"""Notices containers that run into a limit: OOM kills, throttling, and memory that fills whatever it is given."""

from collections.abc import Iterator
from dataclasses import replace

from verticalsizer.model.clock import DAY
from verticalsizer.model.notes import Notes, Raise
from verticalsizer.model.pod import Pod, Role
from verticalsizer.model.quantity import MI, Resource, percent_of, round_up
from verticalsizer.model.reasons import CapReason
from verticalsizer.model.sizes import Side, Slot, request_and_limit
from verticalsizer.model.usage import SEVERE_THROTTLING, ContainerUsage, WorkloadUsage
from verticalsizer.sizing.goals.estimate import Estimate
from verticalsizer.sizing.goals.estimates import Estimates
from verticalsizer.sizing.groups import Group

MOST_TIMES = 4  # the size before the first time, so that a leak is not fed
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
            (CapReason.THROTTLED, Resource.CPU),
        ):
            if resource not in policies or (name in inits and cause is not CapReason.OOM_KILL):
                continue
            lifetime = DAY if cause is CapReason.FOLLOWS_LIMIT else max(policies[resource].window, DAY)
            last = group.notes.raises.get((name, cause))
            last = last if last and last.time >= max(now - lifetime, group.spec.ignore_before) else None
            if cause is CapReason.OOM_KILL:
                last = _after_kills(group, name, last, now)
            elif cause is CapReason.FOLLOWS_LIMIT:
                last = _after_filling(group, name, last, estimates[name], now)
            elif name in usage.containers:
                last = _after_throttling(group, name, last, usage.containers[name], now)
            if last:
                raises[name, cause] = last
    return replace(group.notes, raises=raises)


def _running_at(pod: Pod, slot: Slot) -> int:
    return min(filter(None, (pod.reported.get(slot), pod.sizes.get(slot))), default=0)


def _new_kills(group: Group, container: str, since: float) -> Iterator[tuple[float, Pod]]:
    for pod in (*group.pods, *group.ended):
        if (state := pod.states.get(container)) and state.oom_killed and state.oom_killed > since:
            yield state.oom_killed, pod


def _after_kills(group: Group, container: str, last: Raise | None, now: float) -> Raise | None:
    """A raise follows from the size that was killed, so replicas that die together count as one."""
    request, limit = request_and_limit(container, Resource.MEMORY)
    trial, since = group.notes.trial, last.time if last else max(now - DAY, group.spec.ignore_before)
    for time, pod in sorted(_new_kills(group, container, since), key=lambda kill: kill[0]):
        slot = limit if pod.sizes.get(limit) else request
        if not (killed := _running_at(pod, slot)):
            continue
        is_shrunk = trial and trial.start <= time and (pod.name == trial.pod or not group.is_per_node)
        unshrunk = trial.before.get(slot, 0) if trial and is_shrunk else 0
        base = max(last.base if last else killed, unshrunk)
        given = group.published.template.get(container, {}).get(slot, 0)
        base = given if MOST_TIMES * base < given <= killed else base  # its author has raised it since
        step = round_up(max(percent_of(killed, _RESCUE_PERCENT), killed + _LEAST_RESCUE), MI)
        raised = max(unshrunk if unshrunk > killed else min(step, MOST_TIMES * base), last.limit if last else 0)
        asked = max(min(killed, raised) if slot is limit else raised, last.request if last else 0)
        last = Raise(max(time, int(now)), base, killed, asked, raised, _with_node(last, group, pod))
    return last


def _after_throttling(
    group: Group, container: str, last: Raise | None, usage: ContainerUsage, now: float
) -> Raise | None:
    """Only a reading taken wholly after the last raise counts for the next."""
    if last and usage.throttled_since <= last.time:
        return last
    recent = usage.samples[Resource.CPU].values[-3:] if Resource.CPU in usage.samples else ()
    for pod in group.pods:
        share, limit = usage.throttled_now.get(pod.name, 0), _running_at(pod, Slot(container, Side.LIMIT, Resource.CPU))
        if share < SEVERE_THROTTLING or not limit:
            continue
        base = last.base if last else limit
        raised = min(round(limit * (1 + min(share, 1))), MOST_TIMES * base)
        if not last or raised > last.limit or not last.holds_on(pod.node):
            is_pinned = any(cores * 1000 >= _PINNED * limit for cores in recent)
            asked = max(raised if is_pinned else 0, last.request if last else 0)
            last = Raise(
                int(now), base, limit, asked, max(raised, last.limit if last else 0), _with_node(last, group, pod)
            )
    return last


def _after_filling(group: Group, container: str, last: Raise | None, estimate: Estimate, now: float) -> Raise | None:
    """Page cache fills any limit and is never killed for it, so twice the peak would double without end."""
    limit = max((_running_at(pod, Slot(container, Side.LIMIT, Resource.MEMORY)) for pod in group.pods), default=0)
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
