"""Keeps a status below the size that etcd accepts, which is 1.5 MiB for a whole object."""

from collections.abc import Iterable
from itertools import accumulate
from typing import TypeVar

from verticalsizer.api.status import ContainerStatus, WorkloadStatus
from verticalsizer.api.status_stored import StoredContainer, WorkloadEntry
from verticalsizer.status.workloads import without_fields

_MAX_WORKLOAD_BYTES = 1_200_000
_DISPLAYED_ONLY = ContainerStatus.model_fields.keys() - StoredContainer.model_fields.keys()
_Entry = TypeVar("_Entry", bound=WorkloadEntry)


def within_size_limit(workloads: list[WorkloadStatus]) -> list[WorkloadStatus]:
    """Drop the fields that are only displayed, and then whole workloads. Their pods are still resized in place."""
    if sum(map(_size, workloads)) <= _MAX_WORKLOAD_BYTES:
        return workloads
    return as_many_as_fit([without_fields(entry, _DISPLAYED_ONLY) for entry in workloads], _MAX_WORKLOAD_BYTES)


def as_many_as_fit(entries: Iterable[_Entry], max_bytes: int) -> list[_Entry]:
    """Keep the first entries, and before all others those in which a guard has stored something."""
    ordered = sorted(entries, key=lambda entry: not entry.guards)
    return [entry for entry, total in zip(ordered, accumulate(map(_size, ordered)), strict=True) if total <= max_bytes]


def _size(entry: WorkloadEntry) -> int:
    return len(entry.model_dump_json(by_alias=True, exclude_none=True))
