"""What a workload that is held at its Guaranteed template would save if its sizer named a class."""

from collections.abc import Mapping
from dataclasses import replace

from verticalsizer.model.pod import QosClass
from verticalsizer.model.quantity import Resource
from verticalsizer.model.reasons import CapReason
from verticalsizer.model.sizes import Dimension, Side
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.goals.dead_band import is_close
from verticalsizer.sizing.goals.goal import Goal, container_goals
from verticalsizer.sizing.rules.totals import pod_total

Savings = Mapping[QosClass, Mapping[Resource, int]]  # in one pod's requests


def possible_savings(goal: Goal, snapshot: Snapshot) -> Savings:
    """As they would be once there is a week of history. Naming Guaranteed gives the same sizes as `Fit`."""
    cohort = goal.cohort
    is_held = any(cap.reason is CapReason.TEMPLATE_LIMIT for _, cap, _ in goal.caps)
    if goal.tier is not QosClass.GUARANTEED or cohort.group.spec.qos_class or not is_held:
        return {}
    estimates = {name: replace(each, long_history=frozenset(Resource)) for name, each in cohort.estimates.items()}
    savings: dict[QosClass, dict[Resource, int]] = {}
    for tier in (QosClass.BURSTABLE, QosClass.GUARANTEED):
        group = replace(cohort.group, spec=replace(cohort.group.spec, qos_class=tier))
        named = container_goals(replace(cohort, group=group, estimates=estimates), tier, snapshot, in_place=False)
        for resource in Resource:
            now, then = (pod_total(goal.pod, each.sizes, Dimension(Side.REQUEST, resource)) for each in (goal, named))
            if then < now and not is_close(now, then):
                savings.setdefault(tier, {})[resource] = now - then
    return savings
