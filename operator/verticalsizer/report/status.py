"""A sizer's whole status, and whether it is worth a write."""

import json
import re
from collections.abc import Sequence
from itertools import accumulate

from verticalsizer.model.clock import HOUR, format_time, parse_time
from verticalsizer.model.quantity import parse_quantity
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizer import Sizer
from verticalsizer.model.sizes import Json
from verticalsizer.model.stored import can_read
from verticalsizer.report.conditions import Condition, when_failed, when_planned
from verticalsizer.report.former import former_workloads
from verticalsizer.report.quotas import quota_entries
from verticalsizer.report.workloads import earlier_workloads, marked_stale, workload_entries
from verticalsizer.sizing.goals.dead_band import is_close
from verticalsizer.sizing.groups import Selection
from verticalsizer.sizing.plan import Plan

_STATUS_WORDS = {True: "True", False: "False", None: "Unknown"}
_LARGEST_STATUS = 1_200_000  # characters; etcd takes 1.5 MiB
_EXPLAINING = ("usage", "current", "image")
_DRIFTING = ("usage", "need", "cappedBy", "peaks")
_NUMBER = re.compile(r"(?<![\w-])\d[\w.]*")  # a figure with its unit, but no digit inside a name


def planned_status(
    sizer: Sizer,
    made: Plan,
    selection: Selection,
    now: float,
    *,
    has_webhook: bool,
    outage: Cause | None = None,
) -> Json | None:
    """None where the status stands."""
    lost, refusal = selection.lost.get(sizer.name, {}), selection.refused.get(sizer.name)
    plans = [plan for plan in made.workloads if plan.group.sizer is sizer]
    failures = [internal_error(group.workload, error) for group, error in made.failures if group.sizer is sizer]
    cause = refusal or outage
    conditions = when_failed(cause) if cause else when_planned(sizer, plans, lost, failures, has_webhook, now)
    earlier = {(w["kind"], w["name"]): w for w in earlier_workloads(sizer, now)}
    # A workload that could not be planned keeps its entry. Under a refused sizer, that is all but the rescued ones.
    unplanned = set(earlier) if refusal else {group.workload for group, _ in made.failures}
    unplanned -= {plan.group.workload for plan in plans}
    workloads = workload_entries(plans, list(earlier.values()))
    workloads += marked_stale([entry for ref, entry in earlier.items() if ref in unplanned])
    quotas = sizer.status.get("quotas", []) if refusal else quota_entries(made.quotas, plans)
    details = {"workloads": _bounded(workloads), "quotas": quotas}
    former = former_workloads(sizer.status, {(each["kind"], each["name"]) for each in workloads}, now)
    if former or "formerWorkloads" in sizer.status:
        details["formerWorkloads"] = former
    return _update(sizer, conditions, details, now)


def failed_status(sizer: Sizer, cause: Cause, now: float) -> Json | None:
    cause = cause if sizer.spec else Cause(Reason.INVALID_SPEC, sizer.problem)
    details = {"workloads": marked_stale(earlier_workloads(sizer, now)), "quotas": sizer.status.get("quotas", [])}
    return _update(sizer, when_failed(cause), details, now)


def _bounded(workloads: list[Json]) -> list[Json]:
    """What only explains goes first, and then the last workloads, whose pods are still sized in place."""
    if len(json.dumps(workloads)) <= _LARGEST_STATUS:
        return workloads
    slim = [
        {**w, "containers": [{k: c[k] for k in c if k not in _EXPLAINING} for c in w.get("containers", ())]}
        for w in workloads
    ]
    slim.sort(key=lambda workload: "guards" not in workload)  # what the guards remember is kept longest
    return [
        w for w, size in zip(slim, accumulate(len(json.dumps(w)) for w in slim), strict=True) if size <= _LARGEST_STATUS
    ]


def internal_error(subject: object, error: Exception) -> Cause:
    return Cause(Reason.INTERNAL_ERROR, f"Planning {subject} failed ({type(error).__name__}). See the operator's log.")


def _update(sizer: Sizer, conditions: Sequence[Condition], details: Json, now: float) -> Json | None:
    """Figures that drift with every sample are refreshed once an hour."""
    before = {condition["type"]: condition for condition in sizer.status.get("conditions", ())}
    status = {
        "observedGeneration": sizer.generation,
        "conditions": [written_condition(c, before.get(c.type, {}), sizer.generation, now) for c in conditions],
        **details,
    }
    if all(sizer.status.get(key) == value for key, value in status.items()):
        return None
    updated = sizer.status.get("lastUpdateTime")
    recent = can_read(parse_time, updated) and abs(now - parse_time(updated)) <= HOUR
    if recent and _essence(status) == _essence(sizer.status) and not _wants_moved(status, sizer.status):
        return None
    return status | {"lastUpdateTime": format_time(now)}


def written_condition(condition: Condition, before: Json, generation: int, now: float) -> Json:
    status = _STATUS_WORDS[condition.status]
    return {
        "type": condition.type,
        "status": status,
        "reason": condition.cause.reason.value,
        "message": condition.cause.message,
        "observedGeneration": generation,
        "lastTransitionTime": before["lastTransitionTime"] if before.get("status") == status else format_time(now),
    }


def _wants_moved(status: Json, before: Json) -> bool:
    pairs = zip(before.get("quotas", ()), status["quotas"], strict=True)
    return not all(
        can_read(parse_quantity, old["wanted"])
        and is_close(parse_quantity(old["wanted"]), parse_quantity(new["wanted"]))
        for old, new in pairs
    )


def _essence(status: Json) -> object:
    return (
        status.get("observedGeneration"),
        [{**c, "message": _NUMBER.sub("", c.get("message", ""))} for c in status.get("conditions", ())],
        [
            {**w, "containers": [{k: v for k, v in c.items() if k not in _DRIFTING} for c in w.get("containers", ())]}
            for w in status.get("workloads", ())
        ],
        [{**quota, "wanted": None, "missing": quota["missing"] != "0"} for quota in status.get("quotas", ())],
    )
