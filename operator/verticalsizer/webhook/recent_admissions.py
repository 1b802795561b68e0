"""Remembers the pods that were admitted a moment ago, because a quota's `status.used` may not count them yet."""

from collections.abc import Mapping
from dataclasses import dataclass

from verticalsizer.kube.pod import Pod
from verticalsizer.kube.resource_quota import Cost, Ledger, Quota
from verticalsizer.kube.sizes import Sizes
from verticalsizer.kube.workload_kinds import Ref

_MAX_ENTRY_AGE = 3  # Seconds.
_Line = tuple[str, str]  # A quota's name and one of its resource keys. These stay the same when its amounts change.


@dataclass(eq=False)
class _Entry:
    time: float
    namespace: str
    controller: Ref | None
    counted: int  # How many pods the owner's status counted when this pod was admitted.
    sizes: Sizes
    headroom: Mapping[_Line, int]  # The headroom that the quotas' status showed when this pod was admitted.
    cost: Mapping[_Line, int]
    created: float = float("inf")  # When the watch reported the pod. It is infinite until then.


class RecentAdmissions:
    def __init__(self) -> None:
        self._entries: list[_Entry] = []

    def __bool__(self) -> bool:
        return bool(self._entries)

    def record(self, namespace: str, pod: Pod, counted: int, shown: Ledger, cost: Cost, now: float) -> None:
        """Remember an admitted pod, its cost, and what the status of its owner and its quotas showed at the time."""
        entry = _Entry(now, namespace, pod.controller, counted, pod.sizes, _by_line(shown.headroom), _by_line(cost))
        self._entries.append(entry)

    def forget(self, namespace: str, pod: Pod) -> None:
        """Drop a pod's entry when the API server calls us again for it, because another webhook has changed it."""
        if entry := self._find(namespace, pod):
            self._entries.remove(entry)

    def note_created(self, namespace: str, pod: Pod, now: float) -> None:
        self._expire(now)
        if entry := self._find(namespace, pod):
            entry.created = now

    def uncounted(self, namespace: str, controller: Ref, counted: int) -> int:
        """Return how many pods we have admitted for this owner since its status last counted its pods."""
        return sum((e.namespace, e.controller, e.counted) == (namespace, controller, counted) for e in self._entries)

    def estimated_headroom(self, namespace: str, shown: Ledger, read_at: float) -> Ledger:
        """Estimate the quotas' headroom, including pods just admitted that `status.used` may not count yet.

        For each recent pod, take the headroom that was shown at its admission, and subtract its own cost and that of
        every later pod. The estimate is the lowest of these figures and the headroom shown now. That way, a pod that
        the status already includes is not counted twice.

        All recent pods count until the last of them exists, because one may have read the quota before an earlier one
        was charged to it.
        """
        self._expire(read_at)
        entries = [entry for entry in self._entries if entry.namespace == namespace]
        if all(entry.created <= read_at for entry in entries):
            return shown

        headroom, cost_since = _by_line(shown.headroom), dict.fromkeys(_by_line(shown.headroom), 0)
        for entry in reversed(entries):
            for line in entry.headroom.keys() & headroom.keys():
                cost_since[line] += entry.cost.get(line, 0)
                headroom[line] = min(headroom[line], entry.headroom[line] - cost_since[line])
        return Ledger({quota: headroom[quota.name, quota.key] for quota in shown.headroom})

    def _expire(self, now: float) -> None:
        self._entries = [entry for entry in self._entries if now - entry.time <= _MAX_ENTRY_AGE]

    def _find(self, namespace: str, pod: Pod) -> _Entry | None:
        """Return the oldest entry that could be this pod. The match is by owner and sizes, among pods not yet seen."""
        for entry in self._entries:
            is_alike = (entry.namespace, entry.controller) == (namespace, pod.controller)
            if is_alike and entry.created == float("inf") and entry.sizes.items() <= pod.sizes.items():
                return entry
        return None


def _by_line(amounts: Mapping[Quota, int]) -> dict[_Line, int]:
    return {(quota.name, quota.key): amount for quota, amount in amounts.items()}
