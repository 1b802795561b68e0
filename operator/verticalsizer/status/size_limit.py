"""Decides whether all workload entries fit in a status. etcd accepts 1.5 MiB for a whole object."""

from collections.abc import Iterable
from itertools import accumulate

from verticalsizer.api.sizer import Sizer
from verticalsizer.api.status import DISPLAYED_ONLY, WorkloadStatus
from verticalsizer.status.workloads import without_fields

_MAX_WORKLOAD_BYTES = 1_200_000
# Entries return from slices only well below the limit, so that a sizer near it does not move them back and forth.
_RETURN_PERCENT = 85


def fits_in_status(sizer: Sizer, entry_sizes: Iterable[int]) -> bool:
    limit = _MAX_WORKLOAD_BYTES * _RETURN_PERCENT // 100 if sizer.slices else _MAX_WORKLOAD_BYTES
    return all(total <= limit for total in accumulate(entry_sizes))


def slimmed_to_fit(sizer: Sizer, entries: list[WorkloadStatus]) -> list[WorkloadStatus]:
    """Drop the fields that are only displayed, if the entries fit in status without them but not with them."""
    if fits_in_status(sizer, (entry.json_size for entry in entries)):
        return entries
    if not fits_in_status(sizer, (entry.slim_json_size for entry in entries)):
        return entries  # They go into slices, whole.
    return [without_fields(entry, DISPLAYED_ONLY) for entry in sorted(entries, key=lambda entry: not entry.guards)]
