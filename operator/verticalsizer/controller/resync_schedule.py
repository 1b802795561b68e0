"""Which namespaces a sweep visits. Those at rest take turns, so that the work is even."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

_SWEEPS_PER_READING, _SWEEPS_PER_PASS = 5, 15  # for a namespace at rest
_LEAST_PER_SWEEP = 5


class ResyncState(NamedTuple):
    sweeps_since_reading: float
    sweeps_since_pass: float
    needs_pass: bool


def visits(standings: Mapping[str, ResyncState], queued: Collection[str], sweeps_per_step: int) -> dict[str, bool]:
    """Whose history is read, and whether a pass follows. `queued` already wait for a pass or for their window.

    Behind a backlog, nothing is done twice or before it is due. Or a cold start would grow with the fleet's square.
    """
    is_behind = len(queued) > _LEAST_PER_SWEEP

    def turns(waited: Mapping[str, float], sweeps: int) -> list[str]:
        due = (name for name in waited if not is_behind or waited[name] >= sweeps)
        share = max(-(-len(standings) // sweeps), _LEAST_PER_SWEEP)
        return sorted(due, key=lambda name: -waited[name])[:share]

    sweeps = min(max(sweeps_per_step, 1), _SWEEPS_PER_READING)
    reading = turns({name: each.sweeps_since_reading for name, each in standings.items()}, sweeps)
    routine = turns({name: standings[name].sweeps_since_pass for name in reading}, _SWEEPS_PER_PASS)
    left_alone = set(queued).difference(reading) if is_behind else set()
    busy = (name for name, each in standings.items() if each.needs_pass and name not in left_alone)
    return dict.fromkeys(reading, False) | dict.fromkeys((*busy, *routine), True)
