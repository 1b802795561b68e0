"""What a guard has to say about a workload in the Sized condition."""

from typing import NamedTuple

from verticalsizer.reasons import Cause


class Problem(NamedTuple):
    """Something that keeps the workload from being `AtTarget`, whatever its sizes are."""

    cause: Cause
    pod: str | None = None  # The pod that it is about, if it is about one.


class Remark(NamedTuple):
    """A sentence on what holds the workload above its need for now, and what would end that."""

    text: str
    raised_until: float | None = None  # When the floors that someone set by raising a value end.


Finding = Problem | Remark
