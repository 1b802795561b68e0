"""Whether a pod is still starting, and the CPU that it gets until then."""

from verticalsizer.model.clock import MINUTE
from verticalsizer.model.moment import Moment
from verticalsizer.model.pod import Pod
from verticalsizer.model.quantity import Resource, round_up
from verticalsizer.model.sizes import request_and_limit
from verticalsizer.sizing.goals.dead_band import is_close
from verticalsizer.sizing.goals.goal import Goal
from verticalsizer.sizing.guards.restraints import can_lend_cpu
from verticalsizer.sizing.guards.trouble import LONGEST_START


def is_starting(pod: Pod, moment: Moment, *, lingers: bool) -> bool:
    """A pod with no probe is ready at once, so one known for a heavy start `lingers` for up to a minute more."""
    started = max([pod.created, *(state.started for state in pod.states.values())])
    if pod.unschedulable or moment.now - started > LONGEST_START:
        return False
    return pod.ready_since is None or (lingers and moment.now - pod.ready_since < min(moment.interval, MINUTE))


def start_up_cpu(goal: Goal) -> dict[str, int]:
    """By container, where that is clearly more than its target. Its bounds and a kept limit still hold."""
    cohort, lent = goal.cohort, {}
    for name, estimate in cohort.estimates.items():
        request, limit = request_and_limit(name, Resource.CPU)
        if estimate.start_up and request in goal.ranges and can_lend_cpu(cohort.group.spec, goal.pod, name):
            highs = [goal.ranges[slot].high for slot in (request, limit) if slot in goal.ranges]
            amount = min([round_up(estimate.start_up, goal.ranges[request].unit), *filter(None, highs)])
            if amount > goal.sizes[request] and not is_close(goal.sizes[request], amount):
                lent[name] = amount
    return lent
