"""`status.formerWorkloads`: what is remembered of a workload that is gone, in case it comes back.

One whose owner we cannot read is gone whenever it has no pod, as it is each time that its only pod is replaced.
"""

import json
from collections.abc import Collection
from itertools import accumulate

from verticalsizer.model.clock import WEEK, format_time, parse_time
from verticalsizer.model.sizes import Json
from verticalsizer.model.stored import can_read

_KEPT_FOR = 5 * WEEK
_MOST_CHARACTERS = 50_000  # pods and Jobs with names that never come back must not fill status
_OF_A_CONTAINER = ("name", "template", "firstLimits", "peaks")
_LASTING_GUARDS = ("raises", "restored", "floors", "refused", "undone")


def former_workloads(status: Json, present: Collection[tuple[str, str]], now: float) -> list[Json]:
    """Those that the guards know something of come first, and then the latest."""
    just_gone = [_remembered(each, now) for each in status.get("workloads", ()) if _key(each) not in present]
    earlier = [
        each
        for each in status.get("formerWorkloads", ())
        if _key(each) not in present and _is_recent(each["goneSince"], now)
    ]
    entries = sorted(just_gone + earlier, key=lambda each: "guards" not in each)
    sizes = accumulate(len(json.dumps(each)) for each in entries)
    return [each for each, size in zip(entries, sizes, strict=True) if size <= _MOST_CHARACTERS]


def _is_recent(gone_since: str, now: float) -> bool:
    return can_read(parse_time, gone_since) and now - parse_time(gone_since) < _KEPT_FOR


def _key(entry: Json) -> tuple[str, str]:
    return entry["kind"], entry["name"]


def _remembered(entry: Json, now: float) -> Json:
    containers = [{key: each[key] for key in _OF_A_CONTAINER if key in each} for each in entry.get("containers", ())]
    guards = {key: part for key, part in entry.get("guards", {}).items() if key in _LASTING_GUARDS}
    kept = {"kind": entry["kind"], "name": entry["name"], "goneSince": format_time(now), "containers": containers}
    return kept | ({"guards": guards} if guards else {})
