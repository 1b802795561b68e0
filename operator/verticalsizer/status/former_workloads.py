"""`status.formerWorkloads`: what is remembered of a workload that is gone, in case it comes back.

A workload whose owner we cannot read is gone whenever it has no pod, as happens each time its only pod is replaced.
"""

from collections.abc import Collection, Iterable

from verticalsizer.api.status import SizerStatus, WorkloadStatus
from verticalsizer.api.status_stored import ContainerBaseline, FormerWorkload
from verticalsizer.guards.registry import read_guard_states, write_guard_states
from verticalsizer.kube.times import WEEK
from verticalsizer.kube.workload_kinds import Ref

_KEPT_FOR = 5 * WEEK
_MAX_BYTES = 50_000  # Pods and Jobs whose names never come back must not fill the status.


def former_workloads(before: SizerStatus, present: Collection[Ref], now: float) -> list[FormerWorkload]:
    """Return the workloads that have just gone, and then those that went earlier."""
    gone = {entry.ref: _remembered(entry, now) for entry in before.workloads if entry.ref not in present}
    for entry in before.former_workloads or ():
        # After an interrupted write, a workload can be here and still in its slice.
        if entry.ref not in present and now - entry.gone_since < _KEPT_FOR:
            gone.setdefault(entry.ref, entry)
    return _as_many_as_fit(gone.values())


def _as_many_as_fit(entries: Iterable[FormerWorkload]) -> list[FormerWorkload]:
    """Keep the first entries, and before all others those in which a guard has stored something."""
    kept, size = [], 0
    for entry in sorted(entries, key=lambda entry: not entry.guards):
        size += len(entry.model_dump_json(by_alias=True, exclude_none=True))
        if size > _MAX_BYTES:
            break
        kept.append(entry)
    return kept


def _remembered(entry: WorkloadStatus, now: float) -> FormerWorkload:
    states = read_guard_states(entry.guards or {}).values()
    return FormerWorkload(
        kind=entry.kind,
        name=entry.name,
        gone_since=now,
        guards=write_guard_states(state.after_workload_is_gone() for state in states) or None,
        containers=tuple(
            ContainerBaseline(**{name: getattr(container, name) for name in ContainerBaseline.model_fields})
            for container in entry.containers
        ),
    )
