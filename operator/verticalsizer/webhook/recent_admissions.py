"""Pods admitted a moment ago, which a quota's status may not show yet."""

from collections.abc import Mapping
from dataclasses import dataclass

from verticalsizer.kube.pod import Pod
from verticalsizer.kube.resource_quota import Cost, Ledger, Quota
from verticalsizer.kube.sizes import Sizes
from verticalsizer.kube.workload_kinds import Ref

_REMEMBERED = 3  # seconds
_Line = tuple[str, str]  # a line's name and key, which stay while its figures change


@dataclass(eq=False)
class _Entry:
    time: float
    namespace: str
    controller: Ref | None
    counted: int  # the pods that its owner had counted then
    sizes: Sizes
    headroom: Mapping[_Line, int]  # as shown then
    cost: Mapping[_Line, int]
    created: float = float("inf")  # when we saw the pod exist


class RecentAdmissions:
    def __init__(self) -> None:
        self._entries: list[_Entry] = []

    def __bool__(self) -> bool:
        return bool(self._entries)

    def record(self, namespace: str, pod: Pod, counted: int, shown: Ledger, cost: Cost, now: float) -> None:
        entry = _Entry(now, namespace, pod.controller, counted, pod.sizes, _by_line(shown.headroom), _by_line(cost))
        self._entries.append(entry)

    def forget(self, namespace: str, pod: Pod) -> None:
        """For a pod that comes back to us because another webhook has changed it."""
        if entry := self._find(namespace, pod):
            self._entries.remove(entry)

    def note_created(self, namespace: str, pod: Pod, now: float) -> None:
        self._expire(now)
        if entry := self._find(namespace, pod):
            entry.created = now

    def uncounted(self, namespace: str, controller: Ref, counted: int) -> int:
        """Pods that this owner has created since it last counted them."""
        return sum((e.namespace, e.controller, e.counted) == (namespace, controller, counted) for e in self._entries)

    def expected(self, namespace: str, shown: Ledger, read_at: float) -> Ledger:
        """The room that each of them saw, less itself and all since. So one that does show is not counted twice.

        They all count until the last exists, since one may have read the quota before an earlier one was charged.
        """
        self._expire(read_at)
        entries = [entry for entry in self._entries if entry.namespace == namespace]
        if all(entry.created <= read_at for entry in entries):
            return shown
        room, since = _by_line(shown.headroom), dict.fromkeys(_by_line(shown.headroom), 0)
        for entry in reversed(entries):
            for line in entry.headroom.keys() & room.keys():
                since[line] += entry.cost.get(line, 0)
                room[line] = min(room[line], entry.headroom[line] - since[line])
        return Ledger({quota: room[quota.name, quota.key] for quota in shown.headroom})

    def _expire(self, now: float) -> None:
        self._entries = [entry for entry in self._entries if now - entry.time <= _REMEMBERED]

    def _find(self, namespace: str, pod: Pod) -> _Entry | None:
        for entry in self._entries:
            is_alike = (entry.namespace, entry.controller) == (namespace, pod.controller)
            if is_alike and entry.created == float("inf") and entry.sizes.items() <= pod.sizes.items():
                return entry
        return None


def _by_line(amounts: Mapping[Quota, int]) -> dict[_Line, int]:
    return {(quota.name, quota.key): amount for quota, amount in amounts.items()}
