"""What `plan` shows, as plain data."""

from collections import Counter
from collections.abc import Iterator, Sequence

from verticalsizer.advisor.survey import Survey
from verticalsizer.manifests.workloads import Target
from verticalsizer.model.pod import Pod
from verticalsizer.model.quantity import Resource, format_quantity
from verticalsizer.model.reasons import Reason
from verticalsizer.model.sizes import DIMENSIONS, Dimension, Json, Side, Sizes, Slot
from verticalsizer.report.quotas import NO_CLASS
from verticalsizer.report.remarks import remarks
from verticalsizer.report.workloads import workload_entries
from verticalsizer.sizing.plan import WorkloadPlan
from verticalsizer.sizing.rules.qos import qos_class
from verticalsizer.sizing.rules.quota import cost
from verticalsizer.sizing.rules.totals import pod_total

_OF_THE_MOMENT = (Reason.RESIZING, Reason.SHRINK_ON_TRIAL, Reason.WAITING_FOR_QUOTA, Reason.RECOMMEND_ONLY)


def plan_summary(surveys: Sequence[Survey]) -> Json:
    moves = [move for survey in surveys for workload in survey.shown for move in _moves(workload)]
    totals = {
        resource.value: {
            "before": format_quantity(resource, sum(pod_total(pod, pod.sizes, requests) for pod, _ in moves)),
            "after": format_quantity(resource, sum(pod_total(pod, sizes, requests) for pod, sizes in moves)),
        }
        for resource in Resource
        if (requests := Dimension(Side.REQUEST, resource))
    }
    return {
        "workloads": [workload_summary(survey, workload) for survey in surveys for workload in survey.shown],
        "quotas": [entry for survey in surveys if survey.shown for entry in _quotas(survey)],
        "requests": totals,
    }


def workload_summary(survey: Survey, workload: WorkloadPlan) -> Json:
    """Its entry in a sizer's status, and what the conditions would add."""
    (entry,), goal = workload_entries([workload], ()), workload.target.goal
    notes = [estimate.doubt.message for estimate in goal.cohort.estimates.values() if estimate.doubt]
    notes += filter(None, [obstacle_note(workload)])
    notes += {
        hold.reason: hold.message for hold in workload.holds.values() if hold.reason not in _OF_THE_MOMENT
    }.values()
    notes += {cause.reason: cause.message for cause in (*workload.unwell.values(), workload.refusal) if cause}.values()
    notes += remarks(workload)
    head = {"namespace": survey.snapshot.namespace, "sizer": workload.group.sizer.name}
    known = {key: value for key, value in entry.items() if key not in ("guards", "recreation")}
    return head | known | {"targetQosClass": qos_class(goal.pod, goal.sizes).value, "notes": notes}


def obstacle_note(workload: WorkloadPlan) -> str | None:
    tier = workload.group.spec.qos_class or "sized"
    return workload.class_obstacle and f"It cannot be {tier}: {workload.class_obstacle}"


def export_targets(surveys: Sequence[Survey]) -> Iterator[Target]:
    for survey in surveys:
        for workload in survey.shown:
            group, goal = workload.group, workload.target.goal
            estimates, owner = goal.cohort.estimates, survey.snapshot.owners.get(group.workload)
            if not any(estimate.figures for estimate in estimates.values()):
                continue
            slots = [
                Slot(container.name, *dimension)
                for container in goal.pod.containers
                for dimension in DIMENSIONS
                if dimension.resource in group.spec.managed(container.name)
            ]
            unsized = {name for name in goal.pod.images if name not in estimates or not estimates[name].figures}
            sizes = {
                slot: goal.sizes.get(slot)
                for slot in slots
                if slot.container not in unsized or goal.sizes.get(slot) != goal.cohort.template.get(slot)
            }
            for slot, amount in owner.template.sizes.items() if owner else ():
                if (target := sizes.get(slot)) and amount > goal.cohort.template.get(slot, 0):
                    sizes[slot] = max(target, amount)  # it was raised, and no pod has that yet
            yield Target(survey.snapshot.namespace, group.workload, sizes, owner.template if owner else None)


def _moves(workload: WorkloadPlan) -> Iterator[tuple[Pod, Sizes]]:
    for pod in workload.group.pods:
        yield pod, workload.by_node.get(pod.node or "", workload.target).goal.sizes


def _quotas(survey: Survey) -> Iterator[Json]:
    proposed = {pod.name: sizes for workload in survey.plan.workloads for pod, sizes in _moves(workload)}
    for quota, _, _, wanted in survey.plan.quotas:
        before: Counter[str] = Counter()
        after: Counter[str] = Counter()
        for pod in (pod for pod in survey.snapshot.pods if pod.live):
            for totals, sizes in ((before, pod.sizes), (after, proposed.get(pod.name, pod.sizes))):
                for amount in cost([quota], pod, sizes).values():
                    totals[pod.priority_class or NO_CLASS] += amount
        resource = quota.dimension.resource
        yield {
            "namespace": survey.snapshot.namespace,
            "name": quota.name,
            "resource": quota.key,
            "hard": format_quantity(resource, quota.hard),
            "wanted": format_quantity(resource, wanted),
            "priorityClasses": [
                {
                    "name": name,
                    "before": format_quantity(resource, before[name]),
                    "after": format_quantity(resource, after[name]),
                }
                for name in sorted({*before, *after})
            ],
        }
