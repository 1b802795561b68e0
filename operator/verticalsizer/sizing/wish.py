"""A workload's way from usage to claims on quota: estimate, containers, pod bounds, class, dead band."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from verticalsizer.model.moment import Moment
from verticalsizer.model.pod import QosClass, Ref
from verticalsizer.model.reasons import CapReason, Cause, Reason
from verticalsizer.model.sizes import Side, Sizes, Slot, largest
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.spec import Mode
from verticalsizer.model.usage import WorkloadUsage
from verticalsizer.sizing.actions.steps import restart_required, unwanted_default
from verticalsizer.sizing.goals.cohort import Cohort, cohorts_of
from verticalsizer.sizing.goals.dead_band import calmed
from verticalsizer.sizing.goals.estimate import Estimate
from verticalsizer.sizing.goals.estimates import estimates_of
from verticalsizer.sizing.goals.goal import container_goals
from verticalsizer.sizing.goals.pod_bounds import within_pod_bounds
from verticalsizer.sizing.goals.restraint import Restraint
from verticalsizer.sizing.goals.savings import Savings, possible_savings
from verticalsizer.sizing.goals.situation import ANY_SIZE
from verticalsizer.sizing.goals.tier import at_creation, kept_burstable, obstacle
from verticalsizer.sizing.groups import Group, with_templates
from verticalsizer.sizing.guards.advice import advice_only
from verticalsizer.sizing.guards.crashes import restartable_if_failing, with_unnamed_kills
from verticalsizer.sizing.guards.raises import with_raises
from verticalsizer.sizing.guards.refusal import with_refusal
from verticalsizer.sizing.guards.restraints import restrained
from verticalsizer.sizing.guards.trial import with_trial, with_verdict
from verticalsizer.sizing.guards.trouble import with_restored
from verticalsizer.sizing.guards.user_raises import raised_in_place, with_floors
from verticalsizer.sizing.rules.admission import NO_TIGHTER_LIMIT
from verticalsizer.sizing.sharing.claim import Claim
from verticalsizer.sizing.sharing.ordering import with_growth_first

_INITIAL = Cause(Reason.INITIAL_ONLY, "mode is Initial, so only its replacement gets the target. Restart the workload")
_NO_WEBHOOK = Cause(Reason.WEBHOOK_NOT_SERVING, "mode Initial needs the webhook, which is not serving this namespace")


@dataclass(frozen=True, slots=True)
class Wish:
    """What a cohort asks for. The two claims are one object where a resize reaches the target."""

    cohort: Cohort
    target: Claim  # what a new pod should get
    resize: Claim | None  # what the running pods can get
    hold: Cause | None  # why they cannot get the target
    class_obstacle: str | None = None  # why even a new pod cannot be in the target class


@dataclass(frozen=True, slots=True)
class Request:
    """All that one workload asks for."""

    group: Group  # with its notes brought up to date
    wishes: Sequence[Wish]  # the first is published
    on_trial: Mapping[str, Sizes]  # by pod: what it does not go under yet
    savings: Savings  # that naming a class would bring


def request_of(
    group: Group, all_usage: Mapping[Ref, WorkloadUsage], snapshot: Snapshot, stuck: Collection[str], moment: Moment
) -> Request:
    usage = all_usage.get(group.workload, WorkloadUsage())
    group = with_templates(group, snapshot).with_pods(lambda pod: with_unnamed_kills(pod, usage))
    estimates = estimates_of(group, all_usage, snapshot, moment.now)
    group = replace(group, notes=with_raises(group, estimates[None], usage, moment.now))
    group = replace(group, notes=with_verdict(group, usage, moment))
    group = replace(group, notes=with_restored(group, usage, moment))
    group = replace(group, notes=with_floors(group, snapshot, moment.now))
    group = replace(group, notes=with_refusal(group, snapshot))
    group = group.with_pods(partial(restartable_if_failing, group=group, now=moment.now))
    raised = raised_in_place(group, estimates[None], moment.now)
    wishes = [
        _wish(restrained(each, snapshot, raised), snapshot, stuck) for each in cohorts_of(group, estimates, raised)
    ]
    claims = [
        (wish.resize, wish.resize is wish.target and not wish.cohort.node)
        for wish in wishes
        if wish.resize and not (group.spec.may_disrupt and wish.target.goal.tier is not wish.cohort.tier)
    ]
    is_blind = not all(estimate.figures for estimate in estimates[None].values()) and not any(
        c.goal.need for c, _ in claims
    )
    notes, on_trial = (group.notes, {}) if is_blind else with_trial(group, claims, moment)
    return Request(replace(group, notes=notes), wishes, on_trial, possible_savings(wishes[0].target.goal, snapshot))


def _wish(cohort: Cohort, snapshot: Snapshot, stuck: Collection[str]) -> Wish:
    hold = _never_resized(cohort, snapshot)
    target = claim_of(cohort, cohort.target_tier, snapshot, (), in_place=False)
    blocked = obstacle(target.goal, snapshot) if cohort.tier is not cohort.target_tier else None
    if blocked:
        target = claim_of(cohort, cohort.tier, snapshot, (), in_place=False)
    if hold in (_INITIAL, _NO_WEBHOOK) and cohort.pods and cohort.shape.node is None and not cohort.shape.unresizable:
        # It is not running yet, so it may still give back what we added.
        unmeasured = replace(cohort, estimates=dict.fromkeys(cohort.estimates, Estimate()))
        return Wish(cohort, target, claim_of(unmeasured, cohort.tier, snapshot, stuck, in_place=True), hold, blocked)
    if hold and _restores_regardless(cohort, hold):
        return Wish(
            cohort, target, claim_of(_restoring(cohort), cohort.tier, snapshot, stuck, in_place=True), hold, blocked
        )
    if hold or not cohort.pods:
        return Wish(cohort, target, None, hold, blocked)
    resize = claim_of(cohort, cohort.tier, snapshot, stuck, in_place=True)
    if snapshot.quotas and cohort.group.spec.may_disrupt and target.goal.tier is not cohort.tier:
        resize = _holding_room_for(target, resize, snapshot)
    sizes = resize.goal.sizes
    if hold := unwanted_default(cohort.shape, sizes, snapshot) or resize.goal.refusal(sizes, snapshot):
        return Wish(cohort, target, None, hold, blocked)
    first_step = with_growth_first(resize, snapshot)
    if sizes == target.goal.sizes:
        return Wish(cohort, first_step, first_step, None, blocked)
    return Wish(cohort, target, first_step, _beyond_a_resize(cohort, target, resize), blocked)


def _restores_regardless(cohort: Cohort, hold: Cause) -> bool:
    """A limit that we lowered comes back after trouble, even under `suspend` and in mode `Initial`."""
    group = cohort.group
    is_paused = hold.reason is Reason.SUSPENDED or hold in (_INITIAL, _NO_WEBHOOK)
    if not is_paused or group.spec.mode is Mode.RECOMMEND or cohort.shape.unresizable:
        return False
    limits = [Slot(name, Side.LIMIT, r) for (name, r), each in cohort.restraints.items() if each.is_restored]
    return any(
        0 < pod.sizes.get(slot, 0) < cohort.template.get(slot, 0) or pod.name in group.notes.nudges
        for pod in cohort.pods
        for slot in limits
    )


def _restoring(cohort: Cohort) -> Cohort:
    """The cohort with no usage and no other guard, so that nothing else changes."""
    restraints = {
        (name, resource): Restraint(
            keeps_template_limit=each.keeps_template_limit,
            rescue={Side.LIMIT: cohort.template.get(Slot(name, Side.LIMIT, resource), 0)},
        )
        for (name, resource), each in cohort.restraints.items()
        if each.is_restored
    }
    return replace(cohort, estimates=dict.fromkeys(cohort.estimates, Estimate()), restraints=restraints)


def _never_resized(cohort: Cohort, snapshot: Snapshot) -> Cause | None:
    group = cohort.group
    if hold := advice_only(group.spec, group.workload, group.newest, snapshot):
        return hold
    if group.spec.mode is Mode.INITIAL:
        return _INITIAL if snapshot.webhook_serving else _NO_WEBHOOK
    if cohort.shape.unresizable:
        return Cause(Reason.RESIZE_UNSUPPORTED, f"{cohort.shape.unresizable}, so it cannot be resized")
    return None


def claim_of(cohort: Cohort, tier: QosClass, snapshot: Snapshot, stuck: Collection[str], *, in_place: bool) -> Claim:
    spec = cohort.group.spec
    goal = within_pod_bounds(container_goals(cohort, tier, snapshot, in_place=in_place), snapshot)
    if not in_place:
        goal = replace(
            goal, sizes=at_creation(goal.pod, goal.sizes, tier, spec, snapshot.limit_rules, cohort.group.notes)
        )
    goal = kept_burstable(goal, snapshot)
    # The published target keeps advice steady, and holds replicas together when the operator stops between two.
    oldest = () if spec.fill_step_percent else cohort.pods[:1]
    anchors = [*(pod.sizes for pod in oldest), cohort.group.published.free_of_quota]
    return Claim(calmed(goal, anchors, snapshot), goal.sizes, snapshot.quotas, in_place, stuck)


def _holding_room_for(target: Claim, resize: Claim, snapshot: Snapshot) -> Claim:
    """A pod first grows to what its replacement will request, so that the room is won by its priority."""
    goal = resize.goal
    ends = {
        slot: min(target.goal.sizes.get(slot, 0), goal.sizes.get(slot.limit, ANY_SIZE))
        for slot in goal.ranges
        if slot.side is Side.REQUEST
    }
    raised = kept_burstable(replace(goal, sizes=largest([goal.sizes, ends])), snapshot)
    return resize if goal.refusal(raised.sizes, snapshot) else replace(resize, goal=raised)


def _beyond_a_resize(cohort: Cohort, target: Claim, resize: Claim) -> Cause:
    wanted, reached = target.goal.sizes, resize.goal.sizes
    if cohort.tier is not target.goal.tier:
        return Cause(Reason.NEW_POD_REQUIRED, f"a running pod cannot change from {cohort.tier} to {target.goal.tier}")
    for slot in sorted(reached.keys() - wanted.keys()):
        why = "" if reached[slot] else ", which is 0 and so allows no request"
        return Cause(
            Reason.NEW_POD_REQUIRED, f"a running pod cannot lose the {slot.dimension} of {slot.container}{why}"
        )
    if any(cap.reason is CapReason.KUBERNETES_VERSION for _, cap, _ in resize.goal.caps):
        return NO_TIGHTER_LIMIT
    return restart_required(cohort.shape, reached, wanted) or Cause(
        Reason.NEW_POD_REQUIRED, "only a new pod can take the whole target"
    )
