"""A VerticalSizerSlice, which holds workload entries that do not fit in the status of a sizer or a report."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from verticalsizer.api.parsed_entries import ParsedEntry, parse_entries
from verticalsizer.api.status import SliceContent, WorkloadStatus
from verticalsizer.kube.sizes import Json

SLICE_KIND, SLICE_PLURAL = "VerticalSizerSlice", "verticalsizerslices"


@dataclass(frozen=True, slots=True)
class Slice:
    name: str
    owner_uid: str | None  # None if it has no owner.
    resource_version: str
    index: int
    observed_generation: int | None
    entries: tuple[ParsedEntry[WorkloadStatus], ...]

    @classmethod
    def parse(cls, body: Json, earlier: "Slice | None" = None) -> Self:
        """Entries that are the same as in `earlier` are not parsed again."""
        metadata, content = body["metadata"], SliceContent.read({**body, "workloads": []})
        return cls(
            name=metadata["name"],
            owner_uid=_owner_uid(body),
            resource_version=metadata.get("resourceVersion", ""),
            index=content.index or 0,
            observed_generation=content.observed_generation,
            entries=parse_entries(WorkloadStatus, body.get("workloads"), earlier.entries if earlier else ()),
        )


def with_sliced_entries(sizer: Json, slices: Iterable[Json]) -> Json:
    """Return a sizer's JSON as if everything fitted in its status. A command picks from that before it parses it."""
    own = (each for each in slices if _owner_uid(each) == sizer["metadata"]["uid"])
    if not (entries := [entry for each in own for entry in each.get("workloads", ())]):
        return sizer
    status = sizer.get("status", {})
    return {**sizer, "status": {**status, "workloads": [*status.get("workloads", ()), *entries]}}


def _owner_uid(body: Json) -> str | None:
    return next((owner.get("uid") for owner in body["metadata"].get("ownerReferences") or ()), None)
