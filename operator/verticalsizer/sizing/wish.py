"""A workload's way from usage to claims on quota: estimate, containers, pod bounds, class, dead band."""

from collections.abc import Collection
from dataclasses import dataclass

from verticalsizer.model.pod import QosClass
from verticalsizer.model.quantity import Resource
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.usage import WorkloadUsage
from verticalsizer.sizing.actions.steps import unwanted_default
from verticalsizer.sizing.goals.cohort import Cohort, cohorts_of
from verticalsizer.sizing.goals.dead_band import calmed
from verticalsizer.sizing.goals.estimate import estimate
from verticalsizer.sizing.goals.goal import container_goals
from verticalsizer.sizing.goals.pod_bounds import within_pod_bounds
from verticalsizer.sizing.goals.tier import for_new_pod, kept_burstable
from verticalsizer.sizing.groups import Group
from verticalsizer.sizing.guards import advice_only
from verticalsizer.sizing.sharing.claim import Claim


@dataclass(frozen=True, slots=True)
class Wish:
    """What a cohort asks for. The two claims are one object where a resize reaches the target."""

    cohort: Cohort
    target: Claim  # what a new pod should get
    resize: Claim | None  # what the running pods can get
    hold: Cause | None  # why they cannot get the target


def wishes_of(group: Group, usage: WorkloadUsage, snapshot: Snapshot, stuck: Collection[str], now: float) -> list[Wish]:
    largest_node = max((node.capacity.get(Resource.CPU, 0) for node in snapshot.nodes.values()), default=None)
    estimates = {name: estimate(group, name, usage, largest_node, now) for name in group.managed}
    return [_wish(cohort, snapshot, stuck) for cohort in cohorts_of(group, estimates)]


def _wish(cohort: Cohort, snapshot: Snapshot, stuck: Collection[str]) -> Wish:
    target = _claim(cohort, cohort.target_tier, snapshot, (), in_place=False)
    hold = advice_only(cohort.group, snapshot)
    if not hold and cohort.shape.unresizable:
        hold = Cause(Reason.RESIZE_UNSUPPORTED, f"{cohort.shape.unresizable}, so it cannot be resized")
    if hold or not cohort.pods:
        return Wish(cohort, target, None, hold)
    resize = _claim(cohort, cohort.tier, snapshot, stuck, in_place=True)
    sizes = resize.goal.sizes
    if hold := unwanted_default(cohort.shape, sizes, snapshot) or resize.goal.refusal(sizes, snapshot):
        return Wish(cohort, target, None, hold)
    if sizes == target.goal.sizes:
        return Wish(cohort, resize, resize, None)
    return Wish(cohort, target, resize, _beyond_a_resize(cohort, target, resize))


def _claim(cohort: Cohort, tier: QosClass, snapshot: Snapshot, stuck: Collection[str], *, in_place: bool) -> Claim:
    goal = within_pod_bounds(container_goals(cohort, tier, snapshot, in_place=in_place), snapshot)
    goal = kept_burstable(goal if in_place else for_new_pod(goal, snapshot), snapshot)
    # The published target keeps advice steady, and holds replicas together when the operator stops between two.
    anchors = [*(pod.sizes for pod in cohort.pods[:1]), cohort.group.published.free_of_quota]
    return Claim(calmed(goal, anchors, snapshot), goal.sizes, snapshot.quotas, in_place, stuck)


def _beyond_a_resize(cohort: Cohort, target: Claim, resize: Claim) -> Cause:
    if cohort.tier is not cohort.target_tier:
        return Cause(Reason.NEW_POD_REQUIRED, f"a running pod cannot change from {cohort.tier} to {cohort.target_tier}")
    for container in cohort.shape.containers:
        for slot, amount in target.goal.sizes.items():
            restarts = slot.container == container.name and slot.resource in container.restarts_on
            if restarts and resize.goal.sizes.get(slot) != amount:
                return Cause(
                    Reason.RESTART_REQUIRED,
                    f"the resizePolicy of container {container.name} would restart it for a {slot.resource} change",
                )
    return Cause(Reason.NEW_POD_REQUIRED, "only a new pod can take the whole target")
