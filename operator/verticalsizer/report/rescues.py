"""Says so when a container is still being OOM-killed at the most that it can get."""

from collections.abc import Iterator

from verticalsizer.model.clock import DAY
from verticalsizer.model.pod import Role
from verticalsizer.model.quantity import Resource, format_quantity
from verticalsizer.model.reasons import CapReason, Cause, Reason
from verticalsizer.model.sizes import request_and_limit
from verticalsizer.sizing.guards.ceiling import MOST_TIMES, first_limits, is_template_lost
from verticalsizer.sizing.plan import WorkloadPlan

_IN_THE_WAY = (CapReason.MAX_ALLOWED, CapReason.LIMIT_RANGE, CapReason.RESOURCE_QUOTA, CapReason.NODE)


def failed_rescues(plan: WorkloadPlan, now: float) -> Iterator[Cause]:
    goal = plan.target.goal
    for pod in plan.group.pods:
        for name in (c.name for c in pod.containers if c.role is Role.INIT and pod.phase == "Pending"):
            if name in pod.states and pod.states[name].oom_killed:
                yield Cause(
                    Reason.OOM_KILLED,
                    f"Init container {name} of pod {pod.name} was OOM-killed, and cannot be resized. "
                    "Give it a larger memory limit in its template.",
                )
    for (name, cause), last in plan.group.notes.raises.items():
        request, limit = request_and_limit(name, Resource.MEMORY)
        size = goal.sizes.get(limit) or goal.sizes.get(request, 0)
        if (
            cause is not CapReason.OOM_KILL
            or name not in goal.cohort.estimates
            or size > last.seen_at
            or now - last.time > DAY
        ):
            continue
        state = (
            f"{plan.group.workload} container {name} was OOM-killed at {format_quantity(Resource.MEMORY, last.seen_at)}"
        )
        caps = [cap for cap in goal.caps_on(name, Resource.MEMORY) if cap.reason in _IN_THE_WAY]
        template, policy = goal.cohort.template.get(limit), plan.group.spec.managed(name)[Resource.MEMORY]
        base = template or min(first_limits(goal.cohort, name).get(limit, last.base), last.base)
        if is_template_lost(goal.cohort, name):
            yield Cause(
                Reason.RESCUES_EXHAUSTED,
                f"{state}, and is raised no further, since nothing tells its template's limit any more. "
                "Replace the pod, or resize it by hand.",
            )
        elif last.seen_at >= MOST_TIMES * base and not policy.max_allowed:
            origin = "its template's limit" if template else "its first size"
            yield Cause(
                Reason.RESCUES_EXHAUSTED,
                f"{state}, {MOST_TIMES} times {origin}, and is raised no further. "
                "Fix the leak, raise the limit in its template, or set maxAllowed.",
            )
        else:
            bound = f"{caps[-1].reason} {caps[-1].name}".strip() if caps else "limitPolicy Keep"
            yield Cause(Reason.OOM_KILLED, f"{state}, and {bound} allows no more. Raise that.")
