"""`status.formerWorkloads`: what is remembered of a workload that is gone, in case it comes back.

A workload whose owner we cannot read is gone whenever it has no pod, as happens each time its only pod is replaced.
"""

from collections.abc import Collection

from verticalsizer.api.status import SizerStatus, WorkloadStatus
from verticalsizer.api.status_stored import ContainerBaseline, FormerWorkload
from verticalsizer.guards.registry import read_guard_states, write_guard_states
from verticalsizer.kube.times import WEEK
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.status.truncation import as_many_as_fit

_KEPT_FOR = 5 * WEEK
_MAX_BYTES = 50_000  # Pods and Jobs whose names never come back must not fill the status.


def former_workloads(before: SizerStatus, present: Collection[Ref], now: float) -> list[FormerWorkload]:
    """Return the workloads that have just gone, and then those that went earlier."""
    just_gone = [_remembered(entry, now) for entry in before.workloads if entry.ref not in present]
    earlier = [e for e in before.former_workloads or () if e.ref not in present and now - e.gone_since < _KEPT_FOR]
    return as_many_as_fit([*just_gone, *earlier], _MAX_BYTES)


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
