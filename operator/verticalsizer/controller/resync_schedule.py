"""Chooses the namespaces that a resync visits. Settled namespaces take turns, so that the work is spread evenly."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

# How many resyncs lie between two history reads, and between two reconciles, of a settled namespace.
_RESYNCS_PER_HISTORY_READ, _RESYNCS_PER_RECONCILE = 5, 15
_MIN_NAMESPACES_PER_RESYNC = 5


class ResyncState(NamedTuple):
    """How many resyncs ago a namespace's history was read and it was reconciled, and whether it needs a reconcile."""

    resyncs_since_read: float
    resyncs_since_reconcile: float
    needs_reconcile: bool


def due_namespaces(
    states: Mapping[str, ResyncState], queued: Collection[str], resyncs_per_step: int
) -> dict[str, bool]:
    """Return the namespaces whose history should be read now, each with whether a reconcile should follow.

    `queued` holds the namespaces that are already waiting for a reconcile or for their whole usage window to load. When
    the queue is backed up, skip namespaces that are queued or not yet due. Otherwise a cold start would take time
    quadratic in the number of namespaces.
    """
    is_behind = len(queued) > _MIN_NAMESPACES_PER_RESYNC

    def longest_waiting(waited: Mapping[str, float], period: int) -> list[str]:
        due = (name for name in waited if not is_behind or waited[name] >= period)
        share = max(-(-len(states) // period), _MIN_NAMESPACES_PER_RESYNC)
        return sorted(due, key=lambda name: -waited[name])[:share]

    period = min(max(resyncs_per_step, 1), _RESYNCS_PER_HISTORY_READ)
    reading = longest_waiting({name: each.resyncs_since_read for name, each in states.items()}, period)
    routine = longest_waiting({name: states[name].resyncs_since_reconcile for name in reading}, _RESYNCS_PER_RECONCILE)
    skipped = set(queued).difference(reading) if is_behind else set()
    busy = (name for name, each in states.items() if each.needs_reconcile and name not in skipped)
    return dict.fromkeys(reading, False) | dict.fromkeys((*busy, *routine), True)
