"""Notices pods that we sized and that never appeared. An admission policy that we cannot see has refused them.

The API server does not tell a webhook how a request ended, and owners of any kind try again. So a new attempt, while
an earlier one has left no pod, is the one sign that works for all of them.
"""

import threading
from dataclasses import dataclass
from typing import NamedTuple

from verticalsizer.kube.pod import controller_of
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.times import MINUTE
from verticalsizer.kube.workload_kinds import BARE_POD, Ref

_IN_FLIGHT = 1  # seconds within which attempts may be one burst, and not retries
_OUT_OF_ORDER = 2  # seconds by which, after a stall, the watch may show a pod before we read the request for it
_LONGEST_BACK_OFF = 20 * MINUTE  # a ReplicaSet waits up to 1,000 seconds between attempts
_UNTIL_STATUS_KNOWS = MINUTE


class Creator(NamedTuple):
    namespace: str
    owner: Ref

    @classmethod
    def of(cls, namespace: str, metadata: Json) -> "Creator":
        alone = Ref(BARE_POD.name, metadata.get("generateName") or metadata.get("name", ""))
        return cls(namespace, controller_of(metadata) or alone)


@dataclass(slots=True)
class _Unanswered:
    since: float  # the first attempt at our size
    name: str  # of that pod, where its owner chose one
    expires: float
    fell_back_at: float | None = None  # the first attempt at the template's size
    is_confirmed: bool = False  # a pod at the template's size has appeared


class CreationAttempts:
    def __init__(self) -> None:
        self._unanswered: dict[Creator, _Unanswered] = {}
        self._unsized: dict[Creator, float] = {}  # when a pod last appeared that had no answer of ours
        self._lock, self._pruned_at = threading.Lock(), 0.0

    def __bool__(self) -> bool:
        return bool(self._unanswered)

    def note_sized(self, creator: Creator, name: str, asked_at: float) -> None:
        """Unless the API server has stopped waiting for this answer, and created the pod without it."""
        with self._lock:
            self._prune(asked_at)
            is_late = self._unsized.get(creator, 0) >= asked_at - _OUT_OF_ORDER
            if not is_late and not self._current(creator, asked_at):
                self._unanswered[creator] = _Unanswered(asked_at, name, asked_at + _LONGEST_BACK_OFF)

    def note_unsized(self, creator: Creator, now: float) -> None:
        with self._lock:
            self._prune(now)
            self._unsized[creator] = now

    def overdue_since(self, creator: Creator, name: str, now: float) -> float | None:
        """When we sized a pod for this owner that should have appeared by now."""
        entry = self._current(creator, now)
        is_retry = entry and (now - entry.since > _IN_FLIGHT or (name and name == entry.name))
        return entry.since if entry and is_retry else None

    def note_fallback(self, creator: Creator, now: float) -> bool:
        """Whether our size is to blame if this pod appears. It is not, once the template's has been refused too."""
        with self._lock:
            if not (entry := self._current(creator, now)):
                return False
            entry.fell_back_at = entry.fell_back_at or now
            if not entry.is_confirmed:
                entry.expires = now + _LONGEST_BACK_OFF
            return entry.is_confirmed or now - entry.fell_back_at < _IN_FLIGHT

    def note_created(self, creator: Creator, now: float, *, blames_our_size: bool = False) -> None:
        with self._lock:
            if not blames_our_size:
                self._unanswered.pop(creator, None)
            elif (entry := self._current(creator, now)) and not entry.is_confirmed:
                entry.is_confirmed, entry.expires = True, now + _UNTIL_STATUS_KNOWS

    def _prune(self, now: float) -> None:
        if now - self._pruned_at > MINUTE:
            self._unanswered = {key: each for key, each in self._unanswered.items() if now < each.expires}
            self._unsized = {key: time for key, time in self._unsized.items() if now - time < MINUTE}
            self._pruned_at = now

    def _current(self, creator: Creator, now: float) -> _Unanswered | None:
        entry = self._unanswered.get(creator)
        return entry if entry and now < entry.expires else None
