"""What the QoSSatisfied condition says about one workload."""

from collections.abc import Iterator

from verticalsizer.kube.pod import QosClass
from verticalsizer.kube.qos import qos_class
from verticalsizer.kube.quantity import Resource, format_quantity
from verticalsizer.kube.sizes import Side, Slot
from verticalsizer.model.plan import Plan
from verticalsizer.model.workload import Workload
from verticalsizer.reasons import Cause, Reason
from verticalsizer.status.wording import count, describe_change

_NEAR_THE_LIMIT = 0.9


def why_in_wrong_class(workload: Workload, plan: Plan, *, has_webhook: bool) -> Cause | None:
    spec, wanted = workload.spec, workload.spec.qos_class
    wrong = [pod for pod in workload.pods if wanted and qos_class(pod, pod.sizes) is not wanted]
    if not wrong:
        return None
    state = f"{workload.ref} has {count(len(wrong), 'pod')} in {qos_class(wrong[0], wrong[0].sizes)}"
    is_refused = any(problem.cause.reason is Reason.CREATION_REFUSED for problem in plan.problems(workload))
    if blocker := plan.qos_blocker(workload) or (is_refused and "the API server refuses our size"):
        return Cause(Reason.CLASS_UNREACHABLE, f"{state}, and cannot be {wanted}: {blocker}")
    if cause := plan.updates[workload.key].disruption_cause:
        return cause._replace(problem=f"{state}, not {wanted}: {cause.problem}")
    if has_webhook and spec.sizes_new_pods:
        fix = "Restart the workload" + ("" if spec.may_disrupt else ", or set mode: InPlaceOrRecreate")
    else:
        target = plan.target(plan.main_set(workload)).target
        fix = f"To reach it, change the pod template: {describe_change(wrong[0].sizes, target)}"
    return Cause(Reason.NEW_POD_REQUIRED, f"{state}, and only a new pod can be {wanted}", fix)


def throttling_warnings(workload: Workload, plan: Plan) -> Iterator[Cause]:
    """Warn about a Guaranteed container whose CPU peak is close to its limit.

    Our rates are means over minutes, but the kernel enforces the limit ten times a second.
    """
    target = plan.target(plan.main_set(workload))
    for name, stats in plan.stats[workload.key].containers.items() if target.bounds.qos is QosClass.GUARANTEED else ():
        limit = target.target.get(Slot(name, Side.LIMIT, Resource.CPU))
        peak = stats.resources[Resource.CPU].peak if stats.resources else 0
        if limit and (stats.is_throttled or peak > _NEAR_THE_LIMIT * limit):
            seen = "is throttled" if stats.is_throttled else f"peaks at {format_quantity(Resource.CPU, peak)}"
            yield Cause(
                Reason.THROTTLING_LIKELY,
                f"{workload.ref} is Guaranteed, and container {name} {seen} under a CPU limit of "
                f"{format_quantity(Resource.CPU, limit)}",
                "Raise cpu.paddingPercent, or use Burstable.",
            )
