"""Turns a status into the writes that store it: a patch of the sizer's status, and its VerticalSizerSlices.

The writes are not atomic. So an entry that moves is written to its new place before it leaves the old one, and a
failure in between leaves it in both. `Sizer.with_slices` then picks one copy, and the next write removes the other.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import count
from typing import NamedTuple

from verticalsizer.api.sizer import GROUP, VERSION, Sizer
from verticalsizer.api.slice import SLICE_KIND, Slice
from verticalsizer.api.status import SizerStatus, SliceContent, WorkloadStatus
from verticalsizer.kube.sizes import Json
from verticalsizer.status.size_limit import fits_in_status

_FULL_BYTES = 200_000  # A part takes new entries up to this size.
_OVERFULL_BYTES = 250_000  # Its entries may grow to this size before some of them move out.
_MAX_NAME_PREFIX = 230  # A name has at most 253 characters.


class SliceWrite(NamedTuple):
    name: str
    body: Json  # The whole object. It has a `metadata.resourceVersion` unless it is to be created.


class SliceDeletion(NamedTuple):
    name: str


class StatusPatch(NamedTuple):
    status_json: Json  # A merge patch for the sizer's `status`.


Write = SliceWrite | SliceDeletion | StatusPatch


@dataclass(slots=True)
class _Part:
    """What the status itself, or one slice, is to hold."""

    index: int
    stored: Slice | None = None  # None for the status, and for a new slice.
    entries: list[WorkloadStatus] = field(default_factory=list)
    size: int = 0
    gives: bool = False  # An entry leaves it for another part, or for `formerWorkloads`.
    receives: bool = False  # It takes an entry that is stored elsewhere now.

    def add(self, entry: WorkloadStatus) -> None:
        self.entries.append(entry)
        self.size += entry.json_size

    def pop(self) -> WorkloadStatus:
        self.size -= self.entries[-1].json_size
        return self.entries.pop()

    def has_room_for(self, entry: WorkloadStatus) -> bool:
        return not self.entries or self.size + entry.json_size <= _FULL_BYTES


def status_writes(sizer: Sizer, status: SizerStatus) -> list[Write]:
    """Return the writes in the order in which to make them. Stop at the first one that fails.

    There is always exactly one `StatusPatch`. It comes first, so that its precondition guards the others, except for
    slices that receive an entry which is stored elsewhere, and new slices, which status must not count in vain.
    """
    if fits_in_status(sizer, (entry.json_size for entry in status.workloads)):
        patch = status.to_json() | ({} if sizer.status.slices is None else {"slices": None})
        return [StatusPatch(patch), *(SliceDeletion(each.name) for each in sizer.slices)]

    own, *slices = _share_out(sizer, status.workloads)
    kept = [part for part in slices if part.entries]
    is_own_same = own.entries == [each.entry for each in sizer.entries]
    patch = status.changed(workloads=[] if is_own_same else own.entries).to_json() | {"slices": len(kept) or None}
    if is_own_same:
        del patch["workloads"]
    changed = [part for part in kept if not _is_stored(part, sizer)]
    return [
        *(_slice_write(part, sizer) for part in changed if part.receives or not part.stored),
        StatusPatch(patch),
        *(_slice_write(part, sizer) for part in changed if part.stored and not part.receives),
        *(SliceDeletion(part.stored.name) for part in slices if part.stored and not part.entries),
    ]


def is_write_unfinished(sizer: Sizer) -> bool:
    """Whether the slices disagree with the status, as they do after only some of the writes were made."""
    copies = len(sizer.entries) + sum(len(each.entries) for each in sizer.slices)
    return (
        copies != sizer.workload_count
        or len(sizer.slices) != (sizer.status.slices or 0)
        or any(
            each.observed_generation != sizer.status.observed_generation or not each.entries for each in sizer.slices
        )
    )


def _share_out(sizer: Sizer, entries: Sequence[WorkloadStatus]) -> list[_Part]:
    """Return the status's part, then each slice's. An entry stays where it is, unless that part is overfull."""
    unplaced = {entry.ref: entry for entry in entries}
    parts = [_Part(0), *(_Part(each.index, each) for each in sizer.slices)]
    moving: deque[WorkloadStatus] = deque()
    seen = set()
    for part in parts:
        for each in part.stored.entries if part.stored else sizer.entries:
            if each.ref in unplaced:
                part.add(unplaced.pop(each.ref))
            elif each.ref not in seen:  # Otherwise this is a second copy, which can go at any time.
                part.gives = True
            seen.add(each.ref)
        if part.size > _OVERFULL_BYTES:
            while part.size > _FULL_BYTES and len(part.entries) > 1:
                moving.appendleft(part.pop())
                part.gives = True

    moving.extend(unplaced.values())
    for part in parts:
        _fill(part, moving, sizer)
    free_indexes = _free_indexes(sizer)
    while moving:
        parts.append(_Part(next(free_indexes)))
        _fill(parts[-1], moving, sizer)
    return parts


def _fill(part: _Part, moving: deque[WorkloadStatus], sizer: Sizer) -> None:
    while moving and part.has_room_for(moving[0]):
        if moving[0].ref in sizer.stored:
            # A slice that gives is written after the status and one that receives before it, so none can do both.
            if part.stored and part.gives:
                return
            part.receives = True
        part.add(moving.popleft())


def _free_indexes(sizer: Sizer) -> Iterator[int]:
    indexes, names = {each.index for each in sizer.slices}, {each.name for each in sizer.slices}
    return (index for index in count(1) if index not in indexes and _slice_name(sizer, index) not in names)


def _is_stored(part: _Part, sizer: Sizer) -> bool:
    stored = part.stored
    if not stored or stored.observed_generation != sizer.generation:
        return False
    return part.entries == [each.entry for each in stored.entries]


def _slice_name(sizer: Sizer, index: int) -> str:
    """The hash keeps it apart from the slices of a report or an earlier sizer of the same name."""
    owner = blake2b(f"{sizer.name}/{sizer.uid}".encode(), digest_size=4).hexdigest()
    return f"{sizer.object_name[:_MAX_NAME_PREFIX].rstrip('.')}-{owner}-{index}"


def _slice_write(part: _Part, sizer: Sizer) -> SliceWrite:
    version = f"{GROUP}/{VERSION}"
    name = part.stored.name if part.stored else _slice_name(sizer, part.index)
    owner = {"apiVersion": version, "kind": sizer.kind, "name": sizer.object_name, "uid": sizer.uid}
    metadata = {"name": name, "ownerReferences": [owner]}
    precondition = {"resourceVersion": part.stored.resource_version} if part.stored else {}
    content = SliceContent(index=part.index, observed_generation=sizer.generation, workloads=part.entries)
    head = {"apiVersion": version, "kind": SLICE_KIND, "metadata": metadata | precondition}
    return SliceWrite(name, head | content.to_json())
