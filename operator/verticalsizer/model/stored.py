"""Reads a stored status as far as it can be read, so that one damaged value stops no other workload."""

from collections.abc import Callable
from typing import Any

from verticalsizer.model.notes import Notes
from verticalsizer.model.published import Published
from verticalsizer.model.sizes import Json

UNREADABLE = (ValueError, KeyError, TypeError, AttributeError, IndexError, OverflowError)


def can_read(parse: Callable[[Any], object], written: object) -> bool:
    try:
        parse(written)
    except UNREADABLE:
        return False
    return True


def readable_parts(status: Json) -> Json:
    """The status without what cannot be parsed. The next pass works that out afresh."""
    lists = {key: map(_readable_workload, status[key]) for key in ("workloads", "formerWorkloads") if key in status}
    return {**status, **{key: [each for each in lists[key] if can_read(_parse_workload, each)] for key in lists}}


def _readable_workload(workload: Json) -> Json:
    guards = {key: part for key, part in workload.get("guards", {}).items() if can_read(Notes.parse, {key: part})}
    containers = [
        {key: part for key, part in each.items() if can_read(_parse_container, {"name": "", key: part})}
        for each in workload.get("containers", ())
    ]
    kept = {**workload, "guards": guards, "containers": containers}
    return kept if can_read(_parse_workload, kept) else {key: kept[key] for key in kept if key != "recreation"}


def _parse_workload(workload: Json) -> object:
    return workload["kind"], workload["name"], Published.parse(workload, is_current=True)


def _parse_container(container: Json) -> object:
    return Published.parse({"containers": [container]}, is_current=True)
