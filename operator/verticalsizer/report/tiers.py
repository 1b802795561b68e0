"""What `QoSSatisfied` says of one workload."""

from collections.abc import Iterator

from verticalsizer.model.pod import QosClass
from verticalsizer.model.quantity import Resource, format_quantity
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizes import Side, Slot
from verticalsizer.report.wording import count, describe_change
from verticalsizer.sizing.plan import WorkloadPlan
from verticalsizer.sizing.rules.qos import qos_class

_NEAR_THE_LIMIT = 0.9


def wrong_class(plan: WorkloadPlan, has_webhook: bool) -> Iterator[Cause]:
    group, wanted = plan.group, plan.group.spec.qos_class
    wrong = [pod for pod in group.pods if wanted and qos_class(pod, pod.sizes) is not wanted]
    if not wrong:
        return
    state = f"{group.workload} has {count(len(wrong), 'pod')} in {qos_class(wrong[0], wrong[0].sizes)}"
    if plan.class_obstacle:
        yield Cause(Reason.CLASS_UNREACHABLE, f"{state}, and cannot be {wanted}: {plan.class_obstacle}")
    elif group.notes.refusal:
        yield Cause(Reason.CLASS_UNREACHABLE, f"{state}, and cannot be {wanted}: the API server refuses our size")
    elif plan.disruption_hold:
        yield Cause(plan.disruption_hold.reason, f"{state}, not {wanted}: {plan.disruption_hold.message}")
    else:
        way = f"To reach it, change the pod template: {describe_change(wrong[0].sizes, plan.target.goal.sizes)}"
        if has_webhook and group.spec.sizes_new_pods:
            way = "Restart the workload" + ("" if group.spec.may_disrupt else ", or set mode: InPlaceOrRecreate")
        yield Cause(Reason.NEW_POD_REQUIRED, f"{state}, and only a new pod can be {wanted}. {way}")


def throttling(plan: WorkloadPlan) -> Iterator[Cause]:
    """Rates are means over minutes, while the kernel enforces a limit ten times a second."""
    goal = plan.target.goal
    for name, estimate in goal.cohort.estimates.items() if goal.tier is QosClass.GUARANTEED else ():
        limit = goal.sizes.get(Slot(name, Side.LIMIT, Resource.CPU))
        peak = estimate.figures[Resource.CPU].peak if estimate.figures else 0
        if limit and (estimate.throttled or peak > _NEAR_THE_LIMIT * limit):
            seen = "is throttled" if estimate.throttled else f"peaks at {format_quantity(Resource.CPU, peak)}"
            yield Cause(
                Reason.THROTTLING_LIKELY,
                f"{plan.group.workload} is Guaranteed, and container {name} {seen} under a CPU limit of "
                f"{format_quantity(Resource.CPU, limit)}. Raise cpu.paddingPercent, or use Burstable.",
            )
