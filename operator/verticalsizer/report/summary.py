"""A ClusterVerticalSizer's status: a summary of its reports, whose size does not grow with the fleet."""

from collections.abc import Mapping, Sequence

from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizer import Sizer
from verticalsizer.model.sizes import Json
from verticalsizer.report.conditions import QUOTA, READY, TYPES, Condition
from verticalsizer.report.status import written_condition
from verticalsizer.report.wording import count

_MOST_NAMED = 5
_REASONS = {reason.value: reason for reason in Reason}
_WELL = dict(
    zip(
        TYPES,
        (Reason.RECONCILED, Reason.ENOUGH_HISTORY, Reason.AT_TARGET, Reason.IN_TARGET_CLASS, Reason.WITHIN_QUOTA),
        strict=True,
    )
)


def summary_status(body: Json, reports: Mapping[str, Sizer | None], refusals: Sequence[str], now: float) -> Json | None:
    """`reports` has each selected namespace, with None until its report is in step. None where the status stands."""
    generation, before = body["metadata"]["generation"], body.get("status", {})
    earlier = {condition["type"]: condition for condition in before.get("conditions", ())}
    workloads = [workload for report in reports.values() if report for workload in report.status.get("workloads", ())]
    conditions = {type_: _summed(type_, reports) for type_ in TYPES}
    if refusals:
        message = f"Its report could not be written in {count(len(refusals), 'namespace')}, such as {refusals[0]}"
        conditions[READY] = Condition(READY, False, Cause(Reason.CLUSTER_ERROR, message))
    status = {
        "observedGeneration": generation,
        "conditions": [written_condition(conditions[t], earlier.get(t, {}), generation, now) for t in TYPES],
        "namespaces": len(reports),
        "workloads": len(workloads),
        "pods": sum(workload.get("pods", 0) for workload in workloads),
    }
    return None if status == before else status


def _summed(type_: str, reports: Mapping[str, Sizer | None]) -> Condition:
    is_well = type_ != QUOTA
    amiss: dict[str, Reason] = {}
    counted = 0
    for namespace, report in sorted(reports.items()):
        own = (
            next((each for each in report.status.get("conditions", ()) if each["type"] == type_), None)
            if report
            else None
        )
        if not own:
            amiss |= {} if type_ in (READY, QUOTA) else {namespace: Reason.PROGRESSING}
        elif own["reason"] != Reason.NO_PODS:
            counted += 1
            amiss |= (
                {namespace: _REASONS.get(own["reason"], Reason.PROGRESSING)}
                if (own["status"] == "True") != is_well
                else {}
            )
    if amiss:
        named = ", ".join(f"{namespace} ({reason})" for namespace, reason in list(amiss.items())[:_MOST_NAMED])
        message = f"In {count(len(amiss), 'namespace')}, such as {named}. See: kubectl describe vszr -n NAMESPACE"
        return Condition(type_, not is_well, Cause(next(iter(amiss.values())), message))
    if not counted and type_ not in (READY, QUOTA):
        message = "This sizer owns no pod. Check both of its selectors. A namespace's own sizers come first."
        return Condition(type_, False, Cause(Reason.NO_PODS, message))
    return Condition(
        type_, is_well, Cause(_WELL[type_], f"Nothing is amiss in {count(counted, 'namespace')} with pods.")
    )
