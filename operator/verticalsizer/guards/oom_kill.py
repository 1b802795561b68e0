"""The OOM rescue: raises a container's memory as soon as it is OOM-killed, without waiting for usage history.

A kill raises the limit by half, or puts it straight back if we had lowered it. The raise lasts for the length of the
window, and the growth cap bounds it.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from verticalsizer.guards.canary import size_before_shrink
from verticalsizer.guards.growth_cap import MAX_GROWTH, growth_ceiling, highest_allowed_limit
from verticalsizer.guards.interface import Guard, GuardContext
from verticalsizer.guards.keep_user_raises import template_raises
from verticalsizer.guards.limit_raise_record import (
    LimitRaise,
    LimitRaises,
    nodes_affected,
    raise_lifetime,
    raises_for,
    unexpired_raise,
    with_raises,
)
from verticalsizer.kube.container_state import MAX_CLOCK_SKEW, SIGKILL_EXIT, Run
from verticalsizer.kube.pod import Pod, Role
from verticalsizer.kube.quantity import BYTE, MI, Resource, format_quantity, percent_of, round_up
from verticalsizer.kube.sizes import Side, Slot
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.times import DAY, MINUTE
from verticalsizer.model.constraint import Constraint, Effect
from verticalsizer.model.finding import Finding, Problem
from verticalsizer.model.growth_baseline import first_limits, is_template_lost
from verticalsizer.model.recommendation import Recommendation
from verticalsizer.model.usage import WorkloadUsage
from verticalsizer.model.workload import PodSet, Workload
from verticalsizer.reasons import CapReason, Cause, Reason

_RAISE_PERCENT, _SMALLEST_RAISE = 150, 64 * MI
# The last scrape before a kill finds the usage somewhat below the limit.
_NEAR_THE_LIMIT = 0.85
_BEFORE_THE_KILL = 10 * MINUTE


class _Kill(NamedTuple):
    time: float
    pod: Pod
    slot: Slot  # The value that bounded the container's memory: its limit, or its request if it has no limit.

    @property
    def was_resized_since(self) -> bool:
        """If so, the pod's present size is an answer to this kill, and not the size that was killed."""
        pod, slot = self.pod, self.slot
        is_later = slot in pod.changed and self.time <= pod.changed[slot].time
        return is_later and pod.sizes[slot] >= pod.template.get(slot, 0)


class OomKillGuard(Guard):
    state = LimitRaises

    def observe(self, workload: Workload, context: GuardContext) -> Workload:
        workload = workload.with_pods(lambda pod: _with_unreported_kills(pod, context.usage))
        inits = [container.name for container in workload.newest.containers if container.role is Role.INIT]
        rescues, inherited = [], []
        for name in (*workload.managed_containers, *inits):
            if not (policy := workload.spec.managed(name).get(Resource.MEMORY)):
                continue
            since = context.now - raise_lifetime(policy)
            rescue = unexpired_raise(workload, name, CapReason.OOM_KILL, since)
            rescue = _with_unstored_rescues(workload, name, rescue, since, context.now)
            rescue = _after_new_kills(workload, name, rescue, context.now)
            rescues.append(rescue and _unless_template_answers(rescue, workload, context))
            if name not in inits:
                known = unexpired_raise(workload, name, CapReason.INHERITED, since)
                inherited.append(known or _inherited_raise(workload, name, context.now))
        return with_raises(with_raises(workload, CapReason.OOM_KILL, rescues), CapReason.INHERITED, inherited)

    def constraints(self, workload: Workload, pod_set: PodSet, context: GuardContext) -> Iterator[Constraint]:
        for name, rescue in raises_for(workload, CapReason.OOM_KILL, pod_set.node).items():
            for floor in rescue.floors():
                yield floor
                yield floor._replace(effect=Effect.RESCUE)
            yield from growth_ceiling(workload, pod_set, _limit_of(name), CapReason.RESCUE_LIMIT)
        for inherited in raises_for(workload, CapReason.INHERITED, pod_set.node).values():
            yield from inherited.floors()
        yield from _killed_init_containers(workload, pod_set.pod)

    def new_pod_constraints(self, workload: Workload, snapshot: Snapshot) -> Iterator[Constraint]:
        for name, rescue in raises_for(workload, CapReason.OOM_KILL).items():
            yield Constraint(Effect.RESCUE, _limit_of(name), rescue.limit, CapReason.OOM_KILL)
        yield from _killed_init_containers(workload, workload.newest)

    def findings(
        self, workload: Workload, pod_set: PodSet, target: Recommendation, context: GuardContext
    ) -> Iterator[Finding]:
        """Report the kills that no resize can answer."""
        for pod in (pod for pod in workload.pods if pod.phase == "Pending"):
            for container in pod.containers:
                state = pod.states.get(container.name)
                if container.role is Role.INIT and state and state.oom_killed:
                    problem = f"Init container {container.name} of pod {pod.name} was OOM-killed, and cannot be resized"
                    yield Problem(Cause(Reason.OOM_KILLED, problem, "Give it a larger memory limit in its template."))
        for name, rescue in raises_for(workload, CapReason.OOM_KILL).items():
            limit = _limit_of(name)
            size = target.target.get(limit) or target.target.get(limit.request, 0)
            if name in context.stats.containers and size <= rescue.seen_at and context.now - rescue.time <= DAY:
                yield Problem(_why_not_raised(rescue, workload, pod_set, target))


def rescued_limit(workload: Workload, container: str, node: str | None) -> int:
    """Return the memory limit that OOM kills have shown this container to need, or 0."""
    rescue = raises_for(workload, CapReason.OOM_KILL, node).get(container)
    return rescue.limit if rescue else 0


def _limit_of(container: str) -> Slot:
    return Slot(container, Side.LIMIT, Resource.MEMORY)


def _with_unreported_kills(pod: Pod, usage: WorkloadUsage) -> Pod:
    """Count exit code 137 near the memory limit as an OOM kill. containerd can report one as a plain error."""
    killed = {
        name: state._replace(oom_killed=run.ended)
        for name, state, run in pod.ended_runs()
        if run.exit_code == SIGKILL_EXIT and not state.oom_killed and _was_near_its_limit(pod, name, run, usage)
    }
    return replace(pod, states={**pod.states, **killed}) if killed else pod


def _was_near_its_limit(pod: Pod, container: str, run: Run, usage: WorkloadUsage) -> bool:
    limit = pod.running_at(_limit_of(container))
    memory = usage.containers[container].samples.get(Resource.MEMORY) if container in usage.containers else None
    if not limit or not memory:
        return False
    # Samples may carry the node's time or Prometheus's.
    earliest = run.ended - pod.states[container].end_delay - _BEFORE_THE_KILL
    around = (memory.times > earliest - memory.step) & (memory.times < run.ended + memory.step)
    return bool((memory.values[around] >= _NEAR_THE_LIMIT * limit / BYTE).any())


def _kills_since(since: float, workload: Workload, container: str) -> list[_Kill]:
    """Return the container's last kill in each pod, oldest first."""
    kills = []
    for pod in (*workload.pods, *workload.finished):
        state = pod.states.get(container)
        if state and state.oom_killed and state.oom_killed > max(since, workload.spec.ignore_before):
            limit = _limit_of(container)
            kills.append(_Kill(state.oom_killed, pod, limit if pod.sizes.get(limit) else limit.request))
    return sorted(kills, key=lambda kill: kill.time)


def _after_new_kills(workload: Workload, container: str, last: LimitRaise | None, now: float) -> LimitRaise | None:
    """Raise the floors for each kill since the last one.

    The new limit follows from the size that was killed, so replicas that are killed together cause one raise.
    """
    policy = workload.spec.managed(container)[Resource.MEMORY]
    for kill in _kills_since(last.time if last else now - DAY, workload, container):
        time, pod, slot = kill
        is_answered_by_hand = kill.was_resized_since and not pod.is_ours(slot)
        if is_answered_by_hand or not (killed_at := pod.running_at(slot)):
            continue
        before_shrink = size_before_shrink(workload, pod, slot, time)
        template = pod.template.get(slot, 0) if slot.side is Side.LIMIT else 0
        base = template or max(last.base if last else killed_at, before_shrink)
        if (before := max(before_shrink, template)) > killed_at:
            limit = before  # We had lowered it, so it goes back in one step.
        else:
            limit = min(_one_step_above(killed_at), highest_allowed_limit(policy, base))
        limit = max(limit, last.limit if last else 0)
        # The container is known to use as much as the limit that killed it.
        request = min(killed_at, limit) if slot.side is Side.LIMIT else limit
        last = LimitRaise(
            container=container,
            cause=CapReason.OOM_KILL,
            time=max(time, now),
            base=base,
            seen_at=killed_at,
            request=max(request, last.request if last else 0),
            limit=limit,
            nodes=nodes_affected(last, workload, pod),
        )
    return last


def _one_step_above(amount: int) -> int:
    return round_up(max(percent_of(amount, _RAISE_PERCENT), amount + _SMALLEST_RAISE), MI)


def _with_unstored_rescues(
    workload: Workload, container: str, stored: LimitRaise | None, since: float, now: float
) -> LimitRaise | None:
    """Read a rescue back from the pods if status has lost it or never got it, so that it is not repeated or undone."""
    last = stored
    for kill in _kills_since(stored.time if stored else since, workload, container):
        time, pod, slot = kill
        is_unstored = not stored or pod.sizes.get(slot, 0) > stored.limit
        is_answered = kill.was_resized_since or _is_answered_despite_its_time(kill, workload, now)
        if is_unstored and is_answered and pod.is_ours(slot):
            size = max(pod.sizes[slot], last.limit if last else 0)
            last = LimitRaise(
                container=container,
                cause=CapReason.OOM_KILL,
                time=time,
                base=pod.template.get(slot) or (stored.base if stored else size),
                request=max(pod.sizes.get(slot.request, 0), stored.request if stored else 0),
                limit=size,
                nodes=nodes_affected(last, workload, pod),
            )
    return last


def _is_answered_despite_its_time(kill: _Kill, workload: Workload, now: float) -> bool:
    """On a node whose clock is ahead, a kill seems to come after the resize that answered it."""
    time, pod, slot = kill
    size, template, state = pod.sizes.get(slot, 0), pod.template.get(slot, 0), pod.states[slot.container]
    is_in_status = size <= workload.stored.target.get(slot, 0)
    if is_in_status or slot not in pod.changed or time - pod.changed[slot].time > MAX_CLOCK_SKEW:
        return False
    if time > now and not workload.stored.template:
        return size >= template  # The kill's time is certainly wrong, and no status shows that the kill is new.

    # Otherwise count instead: the size is the answer if it is one step up for each run that has ended.
    steps, reached = 0, template
    while reached < size:
        steps, reached = steps + 1, _one_step_above(reached)
    return reached == size and steps >= max(state.restarts + (0 if state.started else 1), 1)


def _inherited_raise(workload: Workload, container: str, now: float) -> LimitRaise | None:
    """Keep a memory limit that we raised on a workload which status does not know. It may have been a rescue."""
    if workload.stored.template or workload.spec.fill_node:
        return None
    limit, last = _limit_of(container), None
    for pod in workload.pods:
        if pod.is_ours(limit) and pod.sizes.get(limit, 0) > pod.template.get(limit, 0) > 0:
            last = LimitRaise(
                container=container,
                cause=CapReason.INHERITED,
                time=now,
                base=pod.template[limit],
                limit=max(pod.sizes[limit], last.limit if last else 0),
                nodes=nodes_affected(last, workload, pod),
            )
    return last


def _unless_template_answers(rescue: LimitRaise, workload: Workload, context: GuardContext) -> LimitRaise:
    """Drop the floors once the template's limit has been raised to cover them.

    The record keeps its time, so that the same kills are not counted again.
    """
    raised = template_raises(workload, context)
    if any(floor.slot == _limit_of(rescue.container) and floor.value >= rescue.limit for floor in raised):
        return rescue.changed(seen_at=0, request=0, limit=0)
    return rescue


def _killed_init_containers(workload: Workload, pod: Pod) -> Iterator[Constraint]:
    """An init container cannot be resized. If it was killed under a limit that we added, it gets none any more."""
    for name in raises_for(workload, CapReason.OOM_KILL):
        is_init = any(container.name == name and container.role is Role.INIT for container in pod.containers)
        if is_init and _limit_of(name) not in pod.template:
            message = f"init container {name} was OOM-killed under the limit that we gave it. Set one in its template"
            yield Constraint(Effect.NO_ADDED_LIMIT, _limit_of(name), 0, CapReason.OOM_KILL, message=message)


def _why_not_raised(rescue: LimitRaise, workload: Workload, pod_set: PodSet, target: Recommendation) -> Cause:
    name, limit = rescue.container, _limit_of(rescue.container)
    killed = f"{workload.ref} container {name} was OOM-killed at {format_quantity(Resource.MEMORY, rescue.seen_at)}"
    if is_template_lost(workload, pod_set, name):
        return Cause(
            Reason.RESCUES_EXHAUSTED,
            f"{killed}, and is raised no further, because its template's limit is no longer known",
            "Replace the pod, or resize it by hand.",
        )
    template = pod_set.template.get(limit)
    base = template or min(first_limits(workload, pod_set, name).get(limit, rescue.base), rescue.base)
    if rescue.seen_at >= MAX_GROWTH * base and not workload.spec.managed(name)[Resource.MEMORY].max_allowed:
        origin = "its template's limit" if template else "its first size"
        return Cause(
            Reason.RESCUES_EXHAUSTED,
            f"{killed}, {MAX_GROWTH} times {origin}, and is raised no further",
            "Fix the leak, raise the limit in its template, or set maxAllowed.",
        )
    caps = [
        f"{reason} {owner}".strip() for reason, owner in target.caps_on(name, Resource.MEMORY) if reason.can_be_raised
    ]
    return Cause(
        Reason.OOM_KILLED, f"{killed}, and {caps[-1] if caps else 'limitPolicy Keep'} allows no more", "Raise that."
    )
