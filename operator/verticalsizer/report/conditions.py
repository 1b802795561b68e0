"""The five conditions of a sizer."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from verticalsizer.model.pod import Ref
from verticalsizer.model.quantity import format_quantity
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizer import Sizer
from verticalsizer.report.remarks import remarks
from verticalsizer.report.rescues import failed_rescues
from verticalsizer.report.tiers import throttling, wrong_class
from verticalsizer.report.wording import count, first_few, summary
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
_NONE_RUNNING = Cause(Reason.NO_PODS, "The workloads that this sizer selects have no pod at present.")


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
            RECOMMENDATION,
            doubts if doubts or plans else [_NO_PODS],
            Cause(Reason.ENOUGH_HISTORY, f"Targets for {count(len(plans), 'workload')}."),
        ),
        _sized(plans, failures, pods, now),
        _qos(plans, pods, has_webhook),
        Condition(QUOTA, True, summary(limits)) if limits else _WITHIN_QUOTA,
    ]


def _all_well(type_: str, causes: Sequence[Cause], well: Cause) -> Condition:
    return Condition(type_, False, summary(causes)) if causes else Condition(type_, True, well)


def _without_pods(plans: Sequence[WorkloadPlan]) -> list[Cause]:
    if any(plan.group.pods for plan in plans):
        return []
    return [plan.refusal for plan in plans if plan.refusal] or [_NONE_RUNNING if plans else _NO_PODS]


def _sized(plans: Sequence[WorkloadPlan], failures: Sequence[Cause], pods: str, now: float) -> Condition:
    """The worst comes first, and gives the reason."""
    running = [plan for plan in plans if plan.group.pods]
    holds = [cause for plan in running for cause in _holds(plan)]
    causes = [
        *failures,
        *(hold for hold in holds if hold.reason is Reason.OOM_KILLED),
        *(cause for plan in plans for cause in failed_rescues(plan, now)),
        *(hold for hold in holds if hold.reason is Reason.CRASHING),
        *(plan.refusal for plan in plans if plan.refusal),
        *sorted(holds, key=lambda hold: hold.reason in _PASSING),
    ]
    sized = _all_well(SIZED, causes or _without_pods(plans), Cause(Reason.AT_TARGET, f"{pods} at the target size."))
    held = first_few(remark for plan in plans for remark in remarks(plan))
    return sized._replace(cause=sized.cause._replace(message=f"{sized.cause.message} {held}".strip()))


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
    running = [plan for plan in plans if plan.group.pods]
    wrong = [cause for plan in running for cause in wrong_class(plan, has_webhook)]
    if not wrong and (warnings := [cause for plan in running for cause in throttling(plan)]):
        return Condition(QOS, True, summary(warnings))
    return _all_well(QOS, wrong or _without_pods(plans), Cause(Reason.IN_TARGET_CLASS, f"{pods} in the target class."))


def _doubts(plan: WorkloadPlan) -> list[Cause]:
    def explained(doubt: Cause, donor: Ref | None) -> Cause:
        return doubt._replace(message=f"{doubt.message} Its target is an estimate from {donor}.") if donor else doubt

    return [explained(e.doubt, e.borrowed_from) for e in plan.target.goal.cohort.estimates.values() if e.doubt]


def _holds(plan: WorkloadPlan) -> Iterator[Cause]:
    workload = plan.group.workload
    for name, estimate in plan.target.goal.cohort.estimates.items():
        if not estimate.figures:
            yield Cause(Reason.NO_RECOMMENDATION, f"{workload} container {name} keeps its size until it has a target.")
    by_reason: dict[Reason, dict[str, Cause]] = {}
    for pod, hold in (*plan.holds.items(), *plan.unwell.items()):
        by_reason.setdefault(hold.reason, {}).setdefault(pod, hold)
    for reason, held in by_reason.items():
        first, *others = held
        subject = f"pod {first}" + (f" and {len(others)} more" if others else "")
        subject = str(workload) if workload.kind == "Pod" else f"{workload}, {subject}"
        yield Cause(reason, f"{subject}: {held[first].message}")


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
