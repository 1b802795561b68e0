"""Detects pods that we sized but that never appeared, because an admission policy that we cannot see refused them.

The API server does not tell a webhook how a request ended. But every kind of controller tries again after a refusal. So
the one sign that works for all of them is a new attempt that arrives while an earlier one has produced no pod.
"""

from dataclasses import dataclass
from typing import NamedTuple

from verticalsizer.kube.pod import controller_of
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.times import MINUTE
from verticalsizer.kube.workload_kinds import BARE_POD, Ref

_IN_FLIGHT = 1  # Attempts within this many seconds may be one burst of new pods rather than retries.
_PER_ATTEMPT = 0.02  # Seconds more for each attempt. The larger a burst is, the longer its first pod takes to appear.
# After a stall, the watch may report a pod up to this many seconds before we read its admission request.
_OUT_OF_ORDER = 2
_MAX_CONTROLLER_BACKOFF = 20 * MINUTE  # A ReplicaSet waits up to 1,000 seconds between attempts.
_UNTIL_STATUS_KNOWS = MINUTE  # How long a confirmed refusal is kept here, until the sizer's status records it.


class Creator(NamedTuple):
    """Identifies who creates a pod: its controller, or for a bare pod its `generateName` or name."""

    namespace: str
    owner: Ref

    @classmethod
    def of(cls, namespace: str, metadata: Json) -> "Creator":
        alone = Ref(BARE_POD.name, metadata.get("generateName") or metadata.get("name", ""))
        return cls(namespace, controller_of(metadata) or alone)


@dataclass(slots=True)
class _PendingCreation:
    """An attempt to create a pod at our size, which has not produced a pod yet."""

    since: float  # The time of the first attempt at our size.
    name: str  # The name of that pod, if its owner chose one.
    expires: float
    later_attempts: int = 0
    fell_back_at: float | None = None  # The time of the first attempt at the template's size.
    is_confirmed: bool = False  # A pod at the template's size has appeared, so it was our size that was refused.


class CreationAttempts:
    """Tracks, for each creator, whether the pods that we sized went on to exist."""

    def __init__(self) -> None:
        self._pending: dict[Creator, _PendingCreation] = {}
        self._unsized: dict[Creator, float] = {}  # When a pod last appeared that the webhook had not changed.
        self._pruned_at = 0.0

    def note_sized(self, creator: Creator, name: str, asked_at: float) -> None:
        """Record that we sized a pod, which should now appear.

        Nothing is recorded if the answer is late: the API server has stopped waiting for it, and has created the pod
        without it.
        """
        self._prune(asked_at)
        is_late = self._unsized.get(creator, 0) >= asked_at - _OUT_OF_ORDER
        if entry := self._current(creator, asked_at):
            entry.later_attempts += 1
        elif not is_late:
            self._pending[creator] = _PendingCreation(asked_at, name, asked_at + _MAX_CONTROLLER_BACKOFF)

    def note_unsized(self, creator: Creator, now: float) -> None:
        """Record that a pod appeared which the webhook had not changed."""
        self._prune(now)
        self._unsized[creator] = now

    def overdue_since(self, creator: Creator, name: str, now: float) -> float | None:
        """Return when we sized a pod for this creator that should have appeared by now, or None if there is none."""
        if not (entry := self._current(creator, now)):
            return None
        is_overdue = now - entry.since > _IN_FLIGHT + _PER_ATTEMPT * entry.later_attempts
        return entry.since if is_overdue or (name and name == entry.name) else None

    def note_fallback(self, creator: Creator, now: float) -> bool:
        """Record an attempt at the template's size, and return whether our size is to blame if this pod appears.

        Our size is not to blame once an attempt at the template's size has been refused too.
        """
        if not (entry := self._current(creator, now)):
            return False
        entry.fell_back_at = entry.fell_back_at or now
        if not entry.is_confirmed:
            entry.expires = now + _MAX_CONTROLLER_BACKOFF
        return entry.is_confirmed or now - entry.fell_back_at < _IN_FLIGHT

    def note_created(self, creator: Creator, now: float, *, blames_our_size: bool = False) -> None:
        """Record that a pod appeared. That clears the pending attempt, or confirms the refusal if `blames_our_size`."""
        if not blames_our_size:
            self._pending.pop(creator, None)
        elif (entry := self._current(creator, now)) and not entry.is_confirmed:
            entry.is_confirmed, entry.expires = True, now + _UNTIL_STATUS_KNOWS

    def _prune(self, now: float) -> None:
        if now - self._pruned_at > MINUTE:
            self._pending = {key: each for key, each in self._pending.items() if now < each.expires}
            self._unsized = {key: time for key, time in self._unsized.items() if now - time < MINUTE}
            self._pruned_at = now

    def _current(self, creator: Creator, now: float) -> _PendingCreation | None:
        entry = self._pending.get(creator)
        return entry if entry and now < entry.expires else None
