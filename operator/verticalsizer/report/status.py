"""A sizer's whole status, and whether it is worth a write."""

import re
from collections.abc import Sequence

from verticalsizer.model.clock import HOUR, format_time, parse_time
from verticalsizer.model.sizer import Sizer
from verticalsizer.model.sizes import Json
from verticalsizer.report.conditions import Condition

_STATUS_WORDS = {True: "True", False: "False", None: "Unknown"}
_DRIFTING = ("usage", "need", "cappedBy")
_NUMBER = re.compile(r"(?<![\w-])\d[\w.]*")  # a figure with its unit, but no digit inside a name


def status_update(sizer: Sizer, conditions: Sequence[Condition], workloads: Sequence[Json], now: float) -> Json | None:
    """None where the status stands. Figures that drift with every sample are refreshed once an hour."""
    before = {condition["type"]: condition for condition in sizer.status.get("conditions", ())}
    status = {
        "observedGeneration": sizer.generation,
        "conditions": [_written(c, before.get(c.type, {}), sizer.generation, now) for c in conditions],
        "workloads": list(workloads),
    }
    if all(sizer.status.get(key) == value for key, value in status.items()):
        return None
    recent = now - parse_time(sizer.status.get("lastUpdateTime")) <= HOUR
    if recent and _essence(status) == _essence(sizer.status):
        return None
    return status | {"lastUpdateTime": format_time(now)}


def _written(condition: Condition, before: Json, generation: int, now: float) -> Json:
    status = _STATUS_WORDS[condition.status]
    return {
        "type": condition.type,
        "status": status,
        "reason": condition.cause.reason.value,
        "message": condition.cause.message,
        "observedGeneration": generation,
        "lastTransitionTime": before["lastTransitionTime"] if before.get("status") == status else format_time(now),
    }


def _essence(status: Json) -> object:
    return (
        status.get("observedGeneration"),
        [{**c, "message": _NUMBER.sub("", c.get("message", ""))} for c in status.get("conditions", ())],
        [
            {**w, "containers": [{k: v for k, v in c.items() if k not in _DRIFTING} for c in w.get("containers", ())]}
            for w in status.get("workloads", ())
        ],
    )
