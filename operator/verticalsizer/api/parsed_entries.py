"""Parses the workload entries of a status or a slice. An entry whose JSON has not changed is not parsed again."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Generic, TypeVar

import orjson
from pydantic import ValidationError

from verticalsizer.api.status import WorkloadStatus
from verticalsizer.api.status_stored import FormerWorkload, StoredState

_Entry = TypeVar("_Entry", WorkloadStatus, FormerWorkload)
_NO_FIELDS: set[str] = set()


class ParsedEntry(Generic[_Entry]):
    """An entry, with the state that decisions read from it."""

    __slots__ = ("_baseline", "_state", "digest", "entry", "ref")

    def __init__(self, entry: _Entry, digest: bytes = b"") -> None:
        self.entry: _Entry = entry
        self.ref = entry.ref
        self.digest = digest  # Of the JSON that it was parsed from.
        self._state = StoredState.of(entry)
        self._baseline: StoredState | None = None

    def state(self, *, is_current: bool) -> StoredState:
        """`is_current` says that the entry was written for the present generation of the spec."""
        if is_current:
            return self._state
        self._baseline = self._baseline or self._state.baseline()
        return self._baseline


def parse_entries(
    model: type[_Entry], stored: object, earlier: Iterable[ParsedEntry[_Entry]]
) -> tuple[ParsedEntry[_Entry], ...]:
    """Parse a list of entries, without those that make no sense. Take the unchanged ones from `earlier`."""
    known = {each.digest: each for each in earlier}
    parsed = []
    for written in stored if isinstance(stored, list) else ():
        text = orjson.dumps(written, option=orjson.OPT_SORT_KEYS)
        digest = blake2b(text, digest_size=12).digest()
        if digest in known:
            parsed.append(known[digest])
        elif entry := _read(model, text):
            parsed.append(ParsedEntry(entry, digest))
    return tuple(parsed)


def _read(model: type[_Entry], text: bytes) -> _Entry | None:
    try:
        # From JSON text, pydantic makes equal strings share one object.
        entry: _Entry = model.model_validate_json(text)
    except ValidationError:
        return model.read_record(orjson.loads(text))
    # Pydantic notes which fields were given. We never ask, and the notes take a quarter of an entry's memory.
    for each in (entry, *entry.containers):
        object.__setattr__(each, "__pydantic_fields_set__", _NO_FIELDS)
    return entry
