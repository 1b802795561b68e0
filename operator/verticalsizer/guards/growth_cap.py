"""Stops a limit at four times the template's. A leak or a busy loop would use whatever it is given."""

from collections.abc import Iterator

from verticalsizer.api.spec_cpu_memory import ResourcePolicy
from verticalsizer.guards.interface import Guard, GuardContext, managed_limits
from verticalsizer.kube.quantity import CORE, Resource, round_up
from verticalsizer.kube.sizes import Side, Slot
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.constraint import Constraint, Effect
from verticalsizer.model.growth_baseline import is_template_guessed
from verticalsizer.model.workload import PodSet, Workload
from verticalsizer.reasons import CapReason

MAX_GROWTH = 4


class GrowthCapGuard(Guard):
    def constraints(self, workload: Workload, pod_set: PodSet, context: GuardContext) -> Iterator[Constraint]:
        for resource in Resource:
            for _, limit in managed_limits(workload, pod_set.pod, resource):
                yield from growth_ceiling(workload, pod_set, limit, CapReason.GROWTH_LIMIT)

    def new_pod_constraints(self, workload: Workload, snapshot: Snapshot) -> Iterator[Constraint]:
        for slot, amount in workload.newest.template.items():
            if (
                slot.side is Side.LIMIT
                and amount
                and (policy := workload.spec.managed(slot.container).get(slot.resource))
            ):
                yield Constraint(Effect.CEILING, slot, highest_allowed_limit(policy, amount), CapReason.GROWTH_LIMIT)


def highest_allowed_limit(policy: ResourcePolicy, base: int) -> int:
    """Return how far a limit may rise from `base`. Only a `maxAllowed` or `minAllowed` that a user wrote lifts it."""
    highest = max(MAX_GROWTH * base, policy.max_allowed or 0, 0 if policy.has_default_minimum else policy.min_allowed)
    return round_up(highest, CORE) if policy.rounds_to_cores else highest


def growth_ceiling(workload: Workload, pod_set: PodSet, limit: Slot, reason: CapReason) -> list[Constraint]:
    """Return the ceiling for one limit, if it has one. Other guards call this to give a more exact reason for it.

    The ceiling stops a limit from rising. It does not pull down one that is above it already, as after a manual raise.
    """
    template, current = pod_set.template.get(limit, 0), pod_set.current.get(limit, 0)
    first = workload.stored.first_limits.get(limit, 0)
    if not current and not first:
        return []  # With no limit there is nothing to cap. A larger request does not let a leak grow.

    if is_template_guessed(workload, pod_set, limit):
        base = 0
    elif template:
        base = template
    elif first:
        base = max(first, pod_set.template.get(limit.request, 0))
    else:
        base = 0 if pod_set.pod.is_ours(limit) else current  # Someone else has added this limit.

    # Without a base the limit stays as it is. Otherwise each reconcile would count from the size of the one before.
    policy = workload.spec.managed(limit.container)[limit.resource]
    ceiling = max(highest_allowed_limit(policy, base), current) if base else current
    return [Constraint(Effect.CEILING, limit, ceiling, reason)]
