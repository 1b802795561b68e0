"""Pods admitted a moment ago, which a quota's status may not show yet."""

from collections import deque
from collections.abc import Hashable, Mapping
from typing import NamedTuple

from verticalsizer.model.constraints import Quota
from verticalsizer.model.sizes import Sizes
from verticalsizer.sizing.rules.quota import Cost, Ledger

_REMEMBERED = 3  # seconds
_Line = tuple[str, str]  # a line's name and key, which stay while its figures change


class _Entry(NamedTuple):
    time: float
    namespace: str
    batch: Hashable
    sizes: Sizes
    room: Mapping[_Line, int]  # as shown then
    cost: Mapping[_Line, int]


class RecentAdmissions:
    """`batch` is the same for pods that one owner creates without having counted them."""

    def __init__(self) -> None:
        self._entries: deque[_Entry] = deque()

    def record(self, namespace: str, batch: Hashable, sizes: Sizes, shown: Ledger, cost: Cost, now: float) -> None:
        self._entries.append(_Entry(now, namespace, batch, sizes, _by_line(shown.room), _by_line(cost)))

    def forget(self, namespace: str, batch: Hashable, sizes: Sizes) -> None:
        """For a pod that comes back to us because another webhook has changed it."""
        for entry in reversed(self._entries):
            if (entry.namespace, entry.batch) == (namespace, batch) and entry.sizes.items() <= sizes.items():
                self._entries.remove(entry)
                return

    def count(self, namespace: str, batch: Hashable) -> int:
        return sum((entry.namespace, entry.batch) == (namespace, batch) for entry in self._entries)

    def expected(self, namespace: str, shown: Ledger, now: float) -> Ledger:
        """The room that each of them saw, less itself and all since. So one that does show is not counted twice."""
        while self._entries and now - self._entries[0].time > _REMEMBERED:
            self._entries.popleft()
        room, since = _by_line(shown.room), dict.fromkeys(_by_line(shown.room), 0)
        for entry in reversed(self._entries):
            for line in entry.room.keys() & room.keys() if entry.namespace == namespace else ():
                since[line] += entry.cost.get(line, 0)
                room[line] = min(room[line], entry.room[line] - since[line])
        return Ledger({quota: room[quota.name, quota.key] for quota in shown.room})


def _by_line(amounts: Mapping[Quota, int]) -> dict[_Line, int]:
    return {(quota.name, quota.key): amount for quota, amount in amounts.items()}
