"""Remembers the pods that were admitted a moment ago, because a quota's `status.used` may not count them yet."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from operator import sub

from verticalsizer.kube.owner import Owner
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.resource_quota import Cost, Ledger, Quota
from verticalsizer.kube.sizes import UNBOUNDED, Sizes
from verticalsizer.kube.workload_kinds import Ref

_MAX_ENTRY_AGE = 3  # Seconds.
_NOT_SEEN = float("inf")


@dataclass(eq=False, slots=True)
class _Entry:
    time: float
    controller: Ref | None
    counted: int  # How many pods the owner's status counted when this pod was admitted.
    sizes: Sizes
    headroom: Mapping[str, int]  # The headroom that the quotas' status showed when this pod was admitted, by line.
    cost: Mapping[str, int]
    created: float = _NOT_SEEN  # When the watch reported the pod.


class RecentAdmissions:
    def __init__(self) -> None:
        self._entries: dict[str, deque[_Entry]] = {}  # By namespace, oldest first.
        self._pruned_at = float("-inf")

    def record(self, namespace: str, pod: Pod, counted: int, shown: Ledger, cost: Cost, now: float) -> None:
        """Remember an admitted pod, its cost, and what the status of its owner and its quotas showed at the time."""
        entry = _Entry(now, pod.controller, counted, pod.sizes, _by_line(shown.headroom), _by_line(cost))
        self._entries.setdefault(namespace, deque()).append(entry)
        if now - self._pruned_at > _MAX_ENTRY_AGE:
            self._entries = {name: own for name in self._entries if (own := self._unexpired(name, now))}
            self._pruned_at = now

    def forget(self, namespace: str, pod: Pod) -> None:
        """Drop a pod's entry when the API server calls us again for it, because another webhook has changed it."""
        if entry := self._find(namespace, pod):
            self._entries[namespace].remove(entry)

    def note_created(self, namespace: str, pod: Pod, now: float) -> None:
        if self._unexpired(namespace, now) and (entry := self._find(namespace, pod)):
            entry.created = now

    def uncounted(self, namespace: str, owner: Owner) -> int:
        """Return how many pods we have admitted for this owner since its status last counted its pods."""
        entries = self._entries.get(namespace, ())
        return sum(entry.counted == owner.present and entry.controller == owner.ref for entry in entries)

    def estimated_headroom(self, namespace: str, shown: Ledger, now: float, read_at: float) -> Ledger:
        """Estimate the quotas' headroom, including pods just admitted that `status.used` may not count yet.

        For each recent pod, take the headroom that was shown at its admission, and subtract its own cost and that of
        every later pod. The estimate is the lowest of these figures and the headroom shown now. That way, a pod that
        the status already includes is not counted twice.

        All recent pods count until the last of them existed when the quotas were read, because one may have read the
        quota before an earlier one was charged to it.
        """
        latest_first = list(reversed(self._unexpired(namespace, now)))
        if all(entry.created <= read_at for entry in latest_first):
            return shown

        def estimate(line: str, shown_now: int) -> int:
            shown_then = [entry.headroom.get(line, UNBOUNDED) for entry in latest_first]
            cost_since = accumulate([entry.cost.get(line, 0) for entry in latest_first])
            return min(shown_now, *map(sub, shown_then, cost_since))

        return Ledger({quota: estimate(_line(quota), amount) for quota, amount in shown.headroom.items()})

    def _unexpired(self, namespace: str, now: float) -> deque[_Entry]:
        entries = self._entries.get(namespace, deque())
        while entries and now - entries[0].time > _MAX_ENTRY_AGE:
            entries.popleft()
        return entries

    def _find(self, namespace: str, pod: Pod) -> _Entry | None:
        """Return the oldest entry that could be this pod. The match is by owner and sizes, among pods not yet seen."""
        for entry in self._entries.get(namespace, ()):
            is_alike = entry.created == _NOT_SEEN and entry.controller == pod.controller
            if is_alike and entry.sizes.items() <= pod.sizes.items():
                return entry
        return None


def _line(quota: Quota) -> str:
    """A line's name stays the same when its amounts change."""
    return f"{quota.name}/{quota.key}"


def _by_line(amounts: Mapping[Quota, int]) -> dict[str, int]:
    return {_line(quota): amount for quota, amount in amounts.items()}
