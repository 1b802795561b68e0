"""Builds a sizer's whole status, and decides whether it is worth a write."""

import re
from collections.abc import Sequence
from typing import Any

from verticalsizer.api.sizer import Sizer
from verticalsizer.api.status import SizerStatus
from verticalsizer.kube.quantity import parse_quantity
from verticalsizer.kube.times import HOUR
from verticalsizer.model.plan import Plan
from verticalsizer.model.workload import WorkloadKey
from verticalsizer.planner.select import Selection
from verticalsizer.reasons import Cause, Reason
from verticalsizer.recommender.dead_band import is_within_dead_band
from verticalsizer.status.condition_types import Verdict
from verticalsizer.status.conditions import verdicts, verdicts_after_failure
from verticalsizer.status.former_workloads import former_workloads
from verticalsizer.status.quotas import quota_entries
from verticalsizer.status.size_limit import slimmed_to_fit
from verticalsizer.status.workloads import earlier_entries, marked_stale, workload_entry

# These drift with every sample, so they alone cause a write only once an hour.
_DRIFTING_FIELDS: dict[str, Any] = {
    "last_update_time": True,
    "former_workloads": True,
    "conditions": {"__all__": {"message"}},
    "workloads": {"__all__": {"containers": {"__all__": {"usage", "need", "capped_by", "peaks"}}}},
    "quotas": {"__all__": {"wanted", "missing"}},
}
_FIGURE = re.compile(r"(?<![\w-])\d[\w.]*")  # A number with its unit, but not a digit inside a name.


def planned_status(
    sizer: Sizer, plan: Plan, selection: Selection, now: float, *, has_webhook: bool, outage: Cause | None
) -> SizerStatus | None:
    """Return the status to write, or None if the present one will do. `outage` is why no usage could be read."""
    workloads, unusable = plan.workloads_of(sizer.name), selection.unusable.get(sizer.name)
    if cause := unusable or outage:
        conditions = verdicts_after_failure(cause)
    else:
        conditions = verdicts(sizer, plan, selection.overlaps.get(sizer.name, {}), has_webhook=has_webhook)

    earlier = {entry.ref: entry for entry in earlier_entries(sizer, now)}
    entries = [workload_entry(workload, plan, earlier.pop(workload.ref, None)) for workload in workloads]
    # A workload that could not be planned keeps its entry. If the sizer is unusable, that is all but the rescued ones.
    entries += [
        marked_stale(e) for e in earlier.values() if unusable or WorkloadKey(sizer.name, e.ref) in plan.failures
    ]
    former = former_workloads(sizer.status, {entry.ref for entry in entries}, now)
    return _if_worth_writing(
        sizer,
        conditions,
        now,
        workloads=slimmed_to_fit(sizer, entries),
        # The status is sent as a merge patch, so a list that has become empty must be sent to clear it.
        former_workloads=former if former or sizer.status.former_workloads is not None else None,
        quotas=sizer.status.quotas if unusable else quota_entries(workloads, plan),
    )


def failed_status(sizer: Sizer, cause: Cause, now: float) -> SizerStatus | None:
    """Return the status to write after a reconcile that made no plan."""
    cause = cause if sizer.spec else Cause(Reason.INVALID_SPEC, sizer.spec_error)
    workloads = [marked_stale(entry) for entry in earlier_entries(sizer, now)]
    return _if_worth_writing(sizer, verdicts_after_failure(cause), now, workloads=workloads)


def _if_worth_writing(sizer: Sizer, verdicts: Sequence[Verdict], now: float, **fields: object) -> SizerStatus | None:
    before = sizer.status
    conditions = [verdict.as_condition(before, sizer.generation, now) for verdict in verdicts]
    status = before.changed(observed_generation=sizer.generation, conditions=conditions, **fields)
    is_recent = before.last_update_time is not None and abs(now - before.last_update_time) <= HOUR
    is_same = _has_only_drifted(before, status) if is_recent else status.to_json() == before.to_json()
    return None if is_same else status.changed(last_update_time=int(now))


def _has_only_drifted(before: SizerStatus, after: SizerStatus) -> bool:
    """Whether a reader would learn nothing new from the later status but slightly different figures."""

    def essentials(status: SizerStatus) -> object:
        wording = [_FIGURE.sub("", condition.message) for condition in status.conditions]
        is_short = [quota.missing != "0" for quota in status.quotas]
        return wording, is_short, status.model_dump(exclude=_DRIFTING_FIELDS)

    return essentials(before) == essentials(after) and all(
        is_within_dead_band(parse_quantity(old.wanted), parse_quantity(new.wanted))
        for old, new in zip(before.quotas, after.quotas, strict=True)
    )
