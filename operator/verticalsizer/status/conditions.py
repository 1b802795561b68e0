"""Decides the five conditions of a sizer from the plan."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from verticalsizer.api.sizer import Sizer
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.plan import Plan
from verticalsizer.model.workload import Workload
from verticalsizer.reasons import Cause, Reason
from verticalsizer.status.condition_types import (
    CONDITION_TYPES,
    QOS_SATISFIED,
    QUOTA_LIMITED,
    READY,
    RECOMMENDATION_AVAILABLE,
    SIZED,
    Verdict,
    judge,
)
from verticalsizer.status.qos_condition import throttling_warnings, why_in_wrong_class
from verticalsizer.status.quotas import quota_shortfalls
from verticalsizer.status.sized_condition import remarks, why_pods_are_not_sized
from verticalsizer.status.wording import count, first_few, summarize

_NO_PODS = Cause(Reason.NO_PODS, "This sizer owns no pod", "Compare its selector with the pods' labels.")
_NONE_RUNNING = Cause(Reason.NO_PODS, "The workloads that this sizer selects have no pod at present.")
_WITHIN_QUOTA = "No ResourceQuota holds a target back."


class WorkloadCauses(NamedTuple):
    """What one workload adds to the conditions. Quota shortfalls are not here, since they change with the others."""

    workload: Workload
    data_problems: tuple[Cause, ...]
    pods_not_sized: tuple[Cause, ...]
    problems: tuple[Cause, ...]  # Those that are not about one pod.
    remarks: tuple[str, ...]
    wrong_class: Cause | None
    throttling: tuple[Cause, ...]


def workload_causes(workload: Workload, plan: Plan, *, has_webhook: bool, new_pods: Collection[str]) -> WorkloadCauses:
    """`new_pods` are not reported for merely being pending or starting."""
    return WorkloadCauses(
        workload=workload,
        data_problems=tuple(_data_problems(workload, plan)),
        pods_not_sized=tuple(why_pods_are_not_sized(workload, plan, new_pods)),
        problems=tuple(problem.cause for problem in plan.problems(workload) if not problem.pod),
        remarks=tuple(remarks(workload, plan)),
        wrong_class=why_in_wrong_class(workload, plan, has_webhook=has_webhook),
        throttling=tuple(throttling_warnings(workload, plan)),
    )


def verdicts_after_failure(cause: Cause) -> list[Verdict]:
    """Return the conditions for a sizer whose targets could not be worked out."""
    return [
        Verdict(each, False if each in (READY, RECOMMENDATION_AVAILABLE) else None, cause) for each in CONDITION_TYPES
    ]


def verdicts(sizer: Sizer, plan: Plan, causes: Sequence[WorkloadCauses], overlaps: Mapping[Ref, str]) -> list[Verdict]:
    """`overlaps` has the workloads that this sizer selects but an older one owns, with that sizer's name."""
    workloads = [each.workload for each in causes]
    failures = [internal_error(key.ref, error) for key, error in plan.failures.items() if key.sizer == sizer.name]
    lost = [
        Cause(Reason.SELECTOR_OVERLAP, f"Pods of {ref} belong to the older VerticalSizer {owner}", "Narrow a selector.")
        for ref, owner in sorted(overlaps.items())
    ]
    if lost and not workloads and not failures:
        return [judge(each, [] if each is QUOTA_LIMITED else lost, _WITHIN_QUOTA) for each in CONDITION_TYPES]

    # A workload with no pod, such as one that is scaled to zero, does not hold back the conditions of the others.
    running = [each for each in causes if each.workload.pods]
    no_pods = [] if running else _why_no_pods(workloads, plan)
    pods = count(sum(len(workload.pods) for workload in workloads), "pod")
    data_problems = [*failures, *(cause for each in running or causes for cause in each.data_problems)]

    not_sized = [cause for each in running for cause in each.pods_not_sized]
    not_sized += [cause for each in causes for cause in each.problems]
    not_sized.sort(key=lambda cause: cause.reason.severity)
    sized = judge(SIZED, [*failures, *not_sized] or no_pods, f"{pods} at the target size.")
    message = f"{sized.cause.message} {first_few(text for each in causes for text in each.remarks)}"

    wrong_class = [each.wrong_class for each in running if each.wrong_class]
    qos = judge(QOS_SATISFIED, wrong_class or no_pods, f"{pods} in the target class.")
    if not wrong_class and (warnings := [cause for each in running for cause in each.throttling]):
        qos = Verdict(QOS_SATISFIED, True, summarize(warnings))

    return [
        _ready(sizer, workloads, [*failures, *lost]),
        judge(
            RECOMMENDATION_AVAILABLE,
            data_problems if data_problems or workloads else [_NO_PODS],
            f"Targets for {count(len(workloads), 'workload')}.",
        ),
        sized._replace(cause=Cause(sized.cause.reason, message.strip())),
        qos,
        judge(QUOTA_LIMITED, [cause for each in workloads for cause in quota_shortfalls(each, plan)], _WITHIN_QUOTA),
    ]


def internal_error(subject: object, error: Exception) -> Cause:
    return Cause(
        Reason.INTERNAL_ERROR, f"Planning {subject} failed ({type(error).__name__})", "See the operator's log."
    )


def unused_overrides(sizer: Sizer, workloads: Sequence[Workload]) -> str:
    """Return a sentence that names the overrides which match no container. They are probably misspelt."""
    if not sizer.spec or not sizer.spec.containers or not workloads:
        return ""
    present = {c.name for workload in workloads for pod in (workload.newest, *workload.pods) for c in pod.containers}
    unused = sorted({override.name for override in sizer.spec.containers} - present)
    return f"No selected pod has a container named {' or '.join(unused)}; check spec.containers." if unused else ""


def _ready(sizer: Sizer, workloads: Sequence[Workload], problems: Sequence[Cause]) -> Verdict:
    if not problems and sizer.spec and sizer.spec.suspend:
        return Verdict(READY, True, Cause(Reason.SUSPENDED, "Targets are kept up to date, and no pod is changed."))
    return judge(
        READY, problems, f"The spec is usable and the loop is running. {unused_overrides(sizer, workloads)}".strip()
    )


def _why_no_pods(workloads: Sequence[Workload], plan: Plan) -> list[Cause]:
    causes = (problem.cause for workload in workloads for problem in plan.problems(workload))
    refusals = [cause for cause in causes if cause.reason is Reason.CREATION_REFUSED]
    return refusals or [_NONE_RUNNING if workloads else _NO_PODS]


def _data_problems(workload: Workload, plan: Plan) -> Iterator[Cause]:
    for stats in plan.stats[workload.key].containers.values():
        if problem := stats.data_problem:
            note = f" Its target is an estimate from {stats.borrowed_from}." if stats.borrowed_from else ""
            yield Cause(problem.reason, problem.message + note)
