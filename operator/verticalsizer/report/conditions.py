"""The five conditions of a sizer."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from verticalsizer.model.pod import Ref
from verticalsizer.model.quantity import format_quantity
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizer import Sizer
from verticalsizer.report.rescues import failed_rescues
from verticalsizer.report.tiers import throttling, wrong_class
from verticalsizer.report.wording import count, summary
from verticalsizer.sizing.plan import WorkloadPlan

READY, RECOMMENDATION, SIZED, QOS, QUOTA = TYPES = (
    "Ready",
    "RecommendationAvailable",
    "Sized",
    "QoSSatisfied",
    "QuotaLimited",
)
_PASSING = (Reason.RESIZING, Reason.POD_PENDING, Reason.STARTING, Reason.SHRINK_ON_TRIAL, Reason.RATE_LIMITED)
_NO_PODS = Cause(Reason.NO_PODS, "This sizer owns no pod. Compare its selector with the pods' labels.")


class Condition(NamedTuple):
    type: str
    status: bool | None  # None is Unknown
    cause: Cause


_WITHIN_QUOTA = Condition(QUOTA, False, Cause(Reason.WITHIN_QUOTA, "No ResourceQuota holds a target back."))


def when_failed(cause: Cause) -> list[Condition]:
    """For a pass that made no plan."""
    return [Condition(type_, False if type_ in (READY, RECOMMENDATION) else None, cause) for type_ in TYPES]


def when_planned(
    sizer: Sizer,
    plans: Sequence[WorkloadPlan],
    lost: Mapping[Ref, str],
    failures: Sequence[Cause],
    has_webhook: bool,
    now: float,
) -> list[Condition]:
    running = [plan for plan in plans if plan.group.pods]
    # A workload at rest, such as one scaled to zero, does not hold the others' conditions back.
    doubts = [*failures, *(doubt for plan in running or plans for doubt in _doubts(plan))]
    limits = [cause for plan in plans for cause in _quota_limits(plan)]
    holds = sorted((cause for plan in running for cause in _holds(plan)), key=lambda c: c.reason in _PASSING)
    kills = [cause for plan in plans for cause in failed_rescues(plan, now)]
    pods = count(sum(len(plan.group.pods) for plan in plans), "pod")
    overlaps = [
        Cause(
            Reason.SELECTOR_OVERLAP,
            f"Pods of {workload} belong to the older VerticalSizer {winner}. Narrow a selector.",
        )
        for workload, winner in sorted(lost.items())
    ]
    if overlaps and not plans and not failures:
        return [Condition(type_, False, summary(overlaps)) for type_ in TYPES if type_ != QUOTA] + [_WITHIN_QUOTA]
    return [
        _ready(sizer, plans, [*failures, *overlaps]),
        _all_well(
            RECOMMENDATION, doubts, plans, Reason.ENOUGH_HISTORY, f"Targets for {count(len(plans), 'workload')}."
        ),
        _all_well(
            SIZED,
            [*failures, *(h for h in holds if h.reason is Reason.OOM_KILLED), *kills, *holds],
            running,
            Reason.AT_TARGET,
            f"{pods} at the target size.",
        ),
        _qos(running, pods, has_webhook),
        Condition(QUOTA, True, summary(limits)) if limits else _WITHIN_QUOTA,
    ]


def _all_well(type_: str, causes: Sequence[Cause], plans: Sequence[object], reason: Reason, message: str) -> Condition:
    if causes or not plans:
        return Condition(type_, False, summary(causes or [_NO_PODS]))
    return Condition(type_, True, Cause(reason, message))


def _ready(sizer: Sizer, plans: Sequence[WorkloadPlan], problems: Sequence[Cause]) -> Condition:
    if problems:
        return Condition(READY, False, summary(problems))
    if sizer.spec and sizer.spec.suspend:
        return Condition(READY, True, Cause(Reason.SUSPENDED, "Targets are kept up to date, and no pod is changed."))
    message = f"The spec is usable and the loop is running. {unused_overrides(sizer, plans)}"
    return Condition(READY, True, Cause(Reason.RECONCILED, message.strip()))


def unused_overrides(sizer: Sizer, plans: Sequence[WorkloadPlan]) -> str:
    present = {c.name for plan in plans for pod in (plan.group.newest, *plan.group.pods) for c in pod.containers}
    unused = sorted(sizer.spec.overrides.keys() - present) if sizer.spec and plans else []
    return f"No selected pod has a container named {' or '.join(unused)}; check spec.containers." if unused else ""


def _qos(plans: Sequence[WorkloadPlan], pods: str, has_webhook: bool) -> Condition:
    wrong = [cause for plan in plans for cause in wrong_class(plan, has_webhook)]
    if not wrong and (warnings := [cause for plan in plans for cause in throttling(plan)]):
        return Condition(QOS, True, summary(warnings))
    return _all_well(QOS, wrong, plans, Reason.IN_TARGET_CLASS, f"{pods} in the target class.")


def _doubts(plan: WorkloadPlan) -> list[Cause]:
    def explained(doubt: Cause, donor: Ref | None) -> Cause:
        return doubt._replace(message=f"{doubt.message} Its target is an estimate from {donor}.") if donor else doubt

    return [explained(e.doubt, e.borrowed_from) for e in plan.target.goal.cohort.estimates.values() if e.doubt]


def _holds(plan: WorkloadPlan) -> Iterator[Cause]:
    workload = plan.group.workload
    for name, estimate in plan.target.goal.cohort.estimates.items():
        if not estimate.figures:
            yield Cause(Reason.NO_RECOMMENDATION, f"{workload} container {name} keeps its size until it has a target.")
    by_reason: dict[Reason, list[str]] = {}
    for pod, hold in plan.holds.items():
        by_reason.setdefault(hold.reason, []).append(pod)
    for reason, (first, *others) in by_reason.items():
        subject = f"pod {first}" + (f" and {len(others)} more" if others else "")
        subject = str(workload) if workload.kind == "Pod" else f"{workload}, {subject}"
        yield Cause(reason, f"{subject}: {plan.holds[first].message}")


def _quota_limits(plan: WorkloadPlan) -> Iterator[Cause]:
    grant = next((each for each in plan.by_node.values() if each.shortfalls), plan.target)
    for quota, missing in grant.shortfalls:
        resource = quota.dimension.resource
        has, wants = (
            format_quantity(
                resource, sum(sizes[slot] for slot in grant.goal.ranges if slot.dimension == quota.dimension)
            )
            for sizes in (grant.goal.sizes, grant.claim.wanted)
        )
        yield Cause(
            Reason.QUOTA_EXHAUSTED,
            f"{plan.group.workload} gets {has} of {wants} {quota.dimension} per pod. Raise {quota.key} in "
            f"ResourceQuota {quota.name} by {format_quantity(resource, missing)} to cover all it holds back.",
        )
