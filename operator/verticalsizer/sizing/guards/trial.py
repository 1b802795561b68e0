"""A shrink is tried on one pod. The others follow once it has stayed healthy, and it is undone if it has not."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from verticalsizer.model.clock import DAY, HOUR
from verticalsizer.model.moment import Moment
from verticalsizer.model.notes import Notes, Setback, Trial
from verticalsizer.model.pod import Pod
from verticalsizer.model.quantity import Resource
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizes import Side, Sizes, no_more_than
from verticalsizer.model.usage import NOTABLE_THROTTLING, WorkloadUsage
from verticalsizer.sizing.actions.steps import kubelet_hold
from verticalsizer.sizing.groups import Group
from verticalsizer.sizing.sharing.claim import Claim

_REMEMBERED = DAY  # a shrink, in case an OOM kill follows it; and a setback, before the next try
Shrinks = Mapping[str, tuple[Sizes, Sizes]]  # by pod: before and after, of the values that no pod has yet run at


def with_verdict(group: Group, usage: WorkloadUsage, moment: Moment) -> Notes:
    """The notes, with the last shrink undone if it did harm."""
    notes, since = group.notes, max(moment.now - _REMEMBERED, group.spec.ignore_before)
    setback = notes.setback if notes.setback and notes.setback.time > since else None
    trial = notes.trial if notes.trial and (notes.trial.end or moment.now) > since else None
    if trial and (harm := _harm(trial, group, usage, moment)):
        setback = Setback(int(moment.now), *harm, {**(setback.sizes if setback else {}), **trial.before})
        trial = None
    return replace(notes, trial=trial, setback=setback)


def _harm(trial: Trial, group: Group, usage: WorkloadUsage, moment: Moment) -> tuple[str, str] | None:
    shrunk = [
        pod for pod in group.pods if pod.name == trial.pod or (_runs_at(pod, trial.after) and not group.is_per_node)
    ]
    for pod, slot in ((pod, slot) for pod in shrunk for slot in trial.after if slot.resource is Resource.MEMORY):
        killed = pod.states[slot.container].oom_killed if slot.container in pod.states else None
        if killed and killed >= trial.start and pod.sizes.get(slot, 0) < trial.before[slot]:
            return pod.name, "OOMKill"
    canary = next((pod for pod in shrunk if pod.name == trial.pod and pod.created <= trial.start), None)
    # After its end it is still judged while nobody has followed, as when the operator was down.
    is_alone = len(shrunk) == 1 < len(group.pods) and not group.is_per_node
    if canary and not trial.end:
        return _harm_before_watch(trial, canary)
    if not canary or not trial.end or moment.now > trial.end + (HOUR if is_alone else moment.interval):
        return None
    for slot in trial.after:
        throttled = usage.containers[slot.container].throttled_now if slot.container in usage.containers else {}
        if slot.dimension == (Side.LIMIT, Resource.CPU) and throttled.get(canary.name, 0) > NOTABLE_THROTTLING:
            return canary.name, "Throttling"
    if _restarts(canary) > trial.restarts:
        return canary.name, "Restart"
    if canary.ready_since is None or canary.ready_since > trial.ready_since:
        return canary.name, "NotReady"
    return None


def _harm_before_watch(trial: Trial, canary: Pod) -> tuple[str, str] | None:
    """A pod that the shrink breaks at once is never seen ready at its new size."""
    if not _has_shrunk(canary, trial):
        return None
    intended = len({slot.container for slot in trial.after if canary.restarts_on(slot)})
    if _restarts(canary) > trial.restarts + intended:
        return canary.name, "Restart"
    if not intended and trial.ready_since and canary.ready_since != trial.ready_since:
        return canary.name, "NotReady"
    return None


def with_trial(group: Group, claims: Sequence[tuple[Claim, bool]], moment: Moment) -> tuple[Notes, Mapping[str, Sizes]]:
    """The notes, and for each pod that must wait, what it does not go under. The flag is for a published claim."""
    trial, pods = group.notes.trial, {pod.name: pod for pod in group.pods}
    has_passed = not trial or _has_passed(trial, group, moment)
    shrinks = _untried(claims, None if has_passed else trial)
    if trial and trial.end and group.is_per_node and trial.end <= moment.now < trial.end + moment.watch:
        return group.notes, {}  # nodes differ, so one pod's trial stands for all the shrinks of its time
    canary = pods.get(trial.pod) if trial and not has_passed else None
    if not shrinks or group.is_batch or group.spec.fill_step_percent or all(p.phase != "Running" for p in group.pods):
        return replace(group.notes, trial=trial if has_passed else None), {}
    able = [name for name in shrinks if name not in group.notes.withdrawals] or list(shrinks)
    if not trial or not canary or canary.name not in able or canary.created > trial.start:
        ready = [name for name in able if pods[name].ready_since is not None]
        canary = pods[min(ready or able, key=lambda name: (pods[name].created, name))]
        trial = Trial(int(moment.now), None, canary.name, 0, *shrinks[canary.name])
    before, after = shrinks[canary.name]
    if any(amount < trial.after.get(slot, before[slot]) for slot, amount in after.items()):
        trial = trial._replace(end=None, before={**before, **trial.before})
    trial = trial._replace(after=after)  # a target that rose keeps its watch, and passes at the size that the pod has
    if trial.end is None and not _has_shrunk(canary, trial):
        trial = trial._replace(restarts=_restarts(canary), ready_since=canary.ready_since or 0)
    if trial.end is None and canary.ready_since is not None and _runs_at(canary, after) and not kubelet_hold(canary):
        trial = trial._replace(
            end=int(moment.now + moment.watch) + 1, restarts=_restarts(canary), ready_since=canary.ready_since
        )
    waiting = {name: before for name, (before, _) in shrinks.items() if name != canary.name}
    return replace(group.notes, trial=trial), waiting


def _has_passed(trial: Trial, group: Group, moment: Moment) -> bool:
    """A pod that has vanished proves nothing to those that were waiting for it."""
    if trial.end is None or moment.now < trial.end:
        return False
    return any(_runs_at(pod, trial.after) for pod in group.pods) or moment.now > trial.end + HOUR


def on_trial(pod: str) -> Cause:
    return Cause(Reason.SHRINK_ON_TRIAL, f"it follows once pod {pod} has stayed healthy at the smaller size")


def _untried(claims: Sequence[tuple[Claim, bool]], running: Trial | None) -> Shrinks:
    shrinks = {}
    for claim, is_published in claims:
        cohort = claim.goal.cohort
        published = cohort.group.published
        earlier = {
            slot: n for slot, n in published.target.items() if is_published and slot.container not in published.stale
        }
        proven = no_more_than(cohort.current, earlier)
        for pod in cohort.pods:
            before = no_more_than(pod.sizes, proven)
            if running and pod.name == running.pod:
                before |= running.before
            elif running and not cohort.node:
                before |= no_more_than(running.before, pod.sizes)
            after = {s: n for s, n in claim.sizes_of(pod, claim.goal.sizes).items() if n < before.get(s, 0)}
            if after:
                shrinks[pod.name] = ({slot: before[slot] for slot in after}, after)
    return shrinks


def _runs_at(pod: Pod, sizes: Sizes) -> bool:
    return all(pod.sizes.get(slot, 0) <= amount for slot, amount in sizes.items())


def _has_shrunk(pod: Pod, trial: Trial) -> bool:
    return any(pod.sizes.get(slot, 0) < amount for slot, amount in trial.before.items())


def _restarts(pod: Pod) -> int:
    return sum(state.restarts for state in pod.states.values())
