"""A ClusterVerticalSizer's status. It sums up its reports, in a size that does not grow with the fleet."""

from collections.abc import Mapping, Sequence

from verticalsizer.api.sizer import Sizer
from verticalsizer.api.status import ClusterSizerStatus
from verticalsizer.kube.sizes import Json
from verticalsizer.reasons import Cause, Reason
from verticalsizer.status.condition_types import CONDITION_TYPES, READY, ConditionType, Verdict, judge
from verticalsizer.status.wording import count

_MAX_NAMESPACES_NAMED = 5
_REASONS = {reason.value: reason for reason in Reason}
_NO_PODS = Cause(
    Reason.NO_PODS, "This sizer owns no pod", "Check both of its selectors. A namespace's own sizers come first."
)


def cluster_sizer_status(
    body: Json, reports: Mapping[str, Sizer | None], write_errors: Sequence[str], now: float
) -> ClusterSizerStatus | None:
    """Return the status to write, or None if it has not changed.

    `reports` has each selected namespace, with None as long as its report is not up to date.
    """
    generation, before = body["metadata"]["generation"], ClusterSizerStatus.read(body.get("status", {}))
    verdicts = {type_: _summed_up(type_, reports) for type_ in CONDITION_TYPES}
    if write_errors:
        problem = (
            f"Its report could not be written in {count(len(write_errors), 'namespace')}, such as {write_errors[0]}"
        )
        verdicts[READY] = Verdict(READY, False, Cause(Reason.CLUSTER_ERROR, problem))
    status = ClusterSizerStatus(
        observed_generation=generation,
        conditions=[verdict.as_condition(before, generation, now) for verdict in verdicts.values()],
        namespaces=len(reports),
        workloads=sum(report.workload_count for report in reports.values() if report),
        pods=sum(report.pod_count for report in reports.values() if report),
    )
    return None if status.to_json() == before.to_json() else status


def _summed_up(type_: ConditionType, reports: Mapping[str, Sizer | None]) -> Verdict:
    unhealthy: dict[str, Reason] = {}
    with_pods = 0
    for namespace, report in sorted(reports.items()):
        condition = report.status.condition(type_.name) if report else None
        if not condition:
            if type_.needs_pods:
                unhealthy[namespace] = Reason.PROGRESSING
        elif condition.reason != Reason.NO_PODS:
            with_pods += 1
            if (condition.status == "True") != type_.healthy_status:
                # A later release may have written a reason that this one does not know.
                unhealthy[namespace] = _REASONS.get(condition.reason, Reason.PROGRESSING)

    if unhealthy:
        named = ", ".join(f"{name} ({reason})" for name, reason in list(unhealthy.items())[:_MAX_NAMESPACES_NAMED])
        problem = f"In {count(len(unhealthy), 'namespace')}, such as {named}"
        cause = Cause(next(iter(unhealthy.values())), problem, "See: kubectl describe vszr -n NAMESPACE")
        return Verdict(type_, not type_.healthy_status, cause)
    if type_.needs_pods and not with_pods:
        return Verdict(type_, False, _NO_PODS)
    return judge(type_, [], f"No problem in {count(with_pods, 'namespace')} with pods.")
