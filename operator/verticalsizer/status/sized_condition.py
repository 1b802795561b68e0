"""What the Sized condition says about one workload."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from verticalsizer.kube.pod import QosClass
from verticalsizer.kube.quantity import Resource, format_quantity, round_down
from verticalsizer.kube.workload_kinds import BARE_POD
from verticalsizer.model.plan import Plan
from verticalsizer.model.workload import Workload
from verticalsizer.reasons import CapReason, Cause, Reason

_PART_OF_A_START = (Reason.POD_PENDING, Reason.STARTING)
_WAYS_TO_SAVE = {
    QosClass.BURSTABLE: "qosClass: Burstable",
    QosClass.GUARANTEED: "with a week of history, limitPolicy: Fit or qosClass: Guaranteed",
}


def why_pods_are_not_sized(workload: Workload, plan: Plan, new_pods: Collection[str]) -> Iterator[Cause]:
    """Yield one cause for each reason that applies to some of the pods. It names the first of them.

    `new_pods` are not reported for being pending or starting, unless the scheduler has found no node for them.
    """
    ref = workload.ref
    for name, stats in plan.stats[workload.key].containers.items():
        if not stats.resources:
            yield Cause(Reason.NO_RECOMMENDATION, f"{ref} container {name} keeps its size until it has a target.")

    starting = {pod.name for pod in workload.pods if pod.name in new_pods and not pod.unschedulable}
    by_reason: dict[Reason, dict[str, Cause]] = defaultdict(dict)
    actions = ((pod, action.cause) for pod, action in plan.updates[workload.key].actions.items())
    for pod, cause in (*actions, *_worst_problem_of_each_pod(workload, plan).items()):
        if pod not in starting or cause.reason not in _PART_OF_A_START:
            by_reason[cause.reason].setdefault(pod, cause)
    for reason, causes in by_reason.items():
        first, *others = causes
        pods = f"pod {first}" + (f" and {len(others)} more" if others else "")
        subject = str(ref) if ref.traits is BARE_POD else f"{ref}, {pods}"
        yield Cause(reason, f"{subject}: {causes[first].problem}", causes[first].fix)


def remarks(workload: Workload, plan: Plan) -> Iterator[str]:
    """Yield what holds the workload above its need for now, and what would end that. `plan` prints these too."""
    yield from (remark.text for remark in plan.remarks(workload))
    recommendations = plan.recommendations[plan.main_set(workload).key]
    if any(cap.reason is CapReason.SHORT_HISTORY for _, cap in recommendations.new_pods.capped_by):
        yield f"{workload.ref} keeps its template's limits until it has a week of history, or its whole window."
    if recommendations.savings:
        ways = (f"{_WAYS_TO_SAVE[qos]} would save {_amounts(saved)}" for qos, saved in recommendations.savings.items())
        yield f"{workload.ref} is Guaranteed by its template, so it only grows. For each pod, {'; '.join(ways)}."


def _worst_problem_of_each_pod(workload: Workload, plan: Plan) -> dict[str, Cause]:
    worst: dict[str, Cause] = {}
    for cause, pod in sorted(plan.problems(workload), key=lambda problem: problem.cause.reason.severity):
        if pod:
            worst.setdefault(pod, cause)
    return worst


def _amounts(saved: Mapping[Resource, int]) -> str:
    return " and ".join(f"{format_quantity(r, round_down(amount, r.unit))} {r}" for r, amount in saved.items())
