"""Builds a sizer's whole status, and decides whether it is worth a write."""

from collections.abc import Sequence

from verticalsizer.api.sizer import Sizer
from verticalsizer.api.status import SizerStatus, WorkloadStatus
from verticalsizer.kube.times import MINUTE
from verticalsizer.model.plan import Plan
from verticalsizer.model.workload import WorkloadKey
from verticalsizer.planner.select import Selection
from verticalsizer.reasons import Cause, Reason
from verticalsizer.status.condition_types import Verdict
from verticalsizer.status.conditions import verdicts, verdicts_after_failure
from verticalsizer.status.drift import LARGE_SIZER, Drift, tolerated_drift
from verticalsizer.status.former_workloads import former_workloads
from verticalsizer.status.quotas import quota_entries
from verticalsizer.status.size_limit import slimmed_to_fit
from verticalsizer.status.slices import is_write_unfinished
from verticalsizer.status.workload_reports import EntryCache, workload_reports
from verticalsizer.status.workloads import earlier_entries, marked_stale

_TIME_TO_START = 3 * MINUTE  # In a large sizer, a pod that is pending or starting is reported only after this.


def planned_status(
    sizer: Sizer,
    plan: Plan,
    selection: Selection,
    now: float,
    *,
    has_webhook: bool,
    outage: Cause | None,
    entry_cache: EntryCache | None = None,
) -> SizerStatus | None:
    """Return the status to write, or None if the present one will do. `outage` is why no usage could be read.

    The status has all entries, however many. `status_writes` says where each one goes.
    """
    workloads, unusable = plan.workloads_of(sizer.name), selection.unusable.get(sizer.name)
    earlier, cache = {entry.ref: entry for entry in earlier_entries(sizer, now)}, entry_cache or EntryCache()
    new_pods_since = now - _TIME_TO_START if len(workloads) > LARGE_SIZER else None
    reports = workload_reports(
        workloads, plan, earlier, cache.reports(sizer.name), has_webhook=has_webhook, new_pods_since=new_pods_since
    )
    cache.store(sizer.name, reports)

    if cause := unusable or outage:
        conditions = verdicts_after_failure(cause)
    else:
        causes = [report.causes for report in reports.values()]
        conditions = verdicts(sizer, plan, causes, selection.overlaps.get(sizer.name, {}))

    entries = {ref: report.entry for ref, report in reports.items()}
    # A workload that could not be planned keeps its entry. If the sizer is unusable, that is all but the rescued ones.
    for ref, entry in earlier.items():
        if ref not in entries and (unusable or WorkloadKey(sizer.name, ref) in plan.failures):
            entries[ref] = marked_stale(entry)
    former = former_workloads(sizer.status, entries, now)
    return _if_worth_writing(
        sizer,
        conditions,
        list(entries.values()),
        now,
        # The status is sent as a merge patch, so a list that has become empty must be sent to clear it.
        former_workloads=former if former or sizer.status.former_workloads is not None else None,
        quotas=sizer.status.quotas if unusable else quota_entries(workloads, plan),
    )


def failed_status(sizer: Sizer, cause: Cause, now: float) -> SizerStatus | None:
    """Return the status to write after a reconcile that made no plan."""
    cause = cause if sizer.spec else Cause(Reason.INVALID_SPEC, sizer.spec_error)
    entries = [marked_stale(entry) for entry in earlier_entries(sizer, now)]
    return _if_worth_writing(sizer, verdicts_after_failure(cause), entries, now)


def _if_worth_writing(
    sizer: Sizer, verdicts: Sequence[Verdict], entries: list[WorkloadStatus], now: float, **fields: object
) -> SizerStatus | None:
    before, drift, is_unfinished = sizer.status, tolerated_drift(sizer, now), is_write_unfinished(sizer)
    if sizer.slices:
        is_whole_write_due = is_unfinished or before.observed_generation != sizer.generation
        entries = _as_stored(entries, before.workloads, None if is_whole_write_due else drift)
    status = before.changed(
        observed_generation=sizer.generation,
        conditions=[verdict.as_condition(before, sizer.generation, now) for verdict in verdicts],
        workloads=slimmed_to_fit(sizer, entries),
        **fields,
    )
    is_same = not is_unfinished and (drift.explains(before, status) if drift else status == before)
    return None if is_same else status.changed(last_update_time=int(now))


def _as_stored(
    entries: Sequence[WorkloadStatus], stored: Sequence[WorkloadStatus], drift: Drift | None
) -> list[WorkloadStatus]:
    """Put entries in their stored order, and leave those that have only drifted as they are, to spare their slices."""
    by_ref, result = {entry.ref: entry for entry in entries}, []
    for old in stored:
        if new := by_ref.pop(old.ref, None):
            result.append(old if drift and drift.explains_entry(old, new) else new)
    return [*result, *by_ref.values()]
