"""How often a settled namespace is looked at when nothing in it changes. A small fleet can afford every interval."""

import zlib
from typing import NamedTuple

_CONTAINERS_PER_INTERVAL = 150
_LONGEST_READ_PERIOD, _LONGEST_RECONCILE_PERIOD = 5, 15


class Periods(NamedTuple):
    """In intervals."""

    read: int  # Between two reads of a namespace's newest samples.
    reconcile: int  # Between two routine reconciles. Each follows a read.

    @classmethod
    def for_fleet(cls, containers: int, intervals_per_step: int) -> "Periods":
        affordable = max(containers // _CONTAINERS_PER_INTERVAL, 1)
        read = min(affordable, max(intervals_per_step, 1), _LONGEST_READ_PERIOD)
        return cls(read, min(affordable, _LONGEST_RECONCILE_PERIOD) // read * read)

    def is_read_due(self, last: int, now: int) -> bool:
        """`last` and `now` number the intervals. All reads fall due together, so namespaces can share queries."""
        return last // self.read != now // self.read

    def is_reconcile_due(self, namespace: str, last: int, now: int) -> bool:
        """The namespace's name decides which of its reads a reconcile follows, which spreads that work."""
        offset = zlib.crc32(namespace.encode()) * self.read
        return (last + offset) // self.reconcile != (now + offset) // self.reconcile
