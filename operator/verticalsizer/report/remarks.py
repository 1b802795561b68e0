"""What holds a workload above its need for now, and what would free it. `Sized` and `plan` both say it."""

from collections.abc import Iterator, Mapping

from verticalsizer.model.clock import format_duration, format_time
from verticalsizer.model.pod import QosClass
from verticalsizer.model.quantity import Resource, format_quantity, round_down
from verticalsizer.model.reasons import CapReason
from verticalsizer.sizing.plan import WorkloadPlan

_TROUBLES = {
    "OOMKill": "an OOM kill",
    "Crash": "a crash",
    "Throttling": "throttling",
    "FailedStart": "a start that did not become ready",
}
_WAYS = {
    QosClass.BURSTABLE: "qosClass: Burstable",
    QosClass.GUARANTEED: "with a week of history, limitPolicy: Fit or qosClass: Guaranteed",
}


def remarks(plan: WorkloadPlan) -> Iterator[str]:
    group, workload = plan.group, plan.group.workload
    for (name, resource), record in sorted(group.notes.restored.items()):
        yield (
            f"{workload} container {name} keeps its template's {resource} limit after "
            f"{_TROUBLES.get(record.cause, 'trouble')} in pod {record.pod}, until the template's resources change or "
            "ignoreBefore is set."
        )
    if any(floor.since is None for floor in group.notes.floors.values()):
        wait = format_duration(group.spec.min_history)
        yield f"{workload} keeps what was raised in its template until a pod has run with that for {wait}."
    elif plan.raised_until:
        yield f"{workload} keeps the values that someone raised until {format_time(plan.raised_until)}."
    if any(cap.reason is CapReason.SHORT_HISTORY for _, cap, _ in plan.target.goal.caps):
        yield f"{workload} keeps its template's limits until it has a week of history, or its whole window."
    if plan.savings:
        ways = "; ".join(f"{_WAYS[tier]} would save {_amounts(saved)}" for tier, saved in plan.savings.items())
        yield f"{workload} is Guaranteed by its template, so it only grows. For each pod, {ways}."


def _amounts(saved: Mapping[Resource, int]) -> str:
    return " and ".join(f"{format_quantity(r, round_down(amount, r.unit))} {r}" for r, amount in saved.items())
