"""The estimates of a workload's containers: its own, each node's for a DaemonSet, or borrowed from the same image."""

from collections.abc import Mapping
from dataclasses import replace

from verticalsizer.model.pod import Ref
from verticalsizer.model.quantity import Resource
from verticalsizer.model.reasons import Reason
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.usage import WorkloadUsage
from verticalsizer.sizing.goals.estimate import Estimate, Figures, estimate
from verticalsizer.sizing.groups import Group, donors_of

Estimates = Mapping[str, Estimate]  # by container
_NEW = (Reason.NO_METRICS, Reason.INSUFFICIENT_HISTORY)


def estimates_of(
    group: Group, all_usage: Mapping[Ref, WorkloadUsage], snapshot: Snapshot, now: float
) -> dict[str | None, Estimates]:
    """By node, with None for the whole workload. A node with too little history of its own takes the whole's."""
    usage, largest = all_usage.get(group.workload, WorkloadUsage()), snapshot.most_cores
    whole = {}
    for name in group.managed:
        own = estimate(group, name, usage, largest, now)
        is_new = not own.figures and own.doubt and own.doubt.reason in _NEW
        whole[name] = _borrowed(own, group, name, all_usage, snapshot, now) if is_new else own
    estimates: dict[str | None, Estimates] = {None: whole}
    for pod in group.pods if group.is_per_node else ():
        if pod.node and pod.node in usage.by_node:
            local = replace(usage, containers=usage.by_node[pod.node])
            found = {name: estimate(replace(group, pods=(pod,)), name, local, largest, now) for name in whole}
            # Peaks are remembered for the whole workload, so a fitted limit covers the busiest node's.
            estimates[pod.node] = {
                name: replace(each, peaks=whole[name].peaks) if each.figures else whole[name]
                for name, each in found.items()
            }
    return estimates


def _borrowed(
    own: Estimate, group: Group, container: str, all_usage: Mapping[Ref, WorkloadUsage], snapshot: Snapshot, now: float
) -> Estimate:
    """The doubt stays, so nothing shrinks and no pod is evicted on another workload's figures."""
    found = {}
    for workload, name in donors_of(group, container, snapshot):
        if measured := all_usage.get(workload, WorkloadUsage()).containers.get(name):
            usage = WorkloadUsage({container: measured})
            if figures := estimate(replace(group, pods=()), container, usage, snapshot.most_cores, now).figures:
                found[workload] = figures
    if not found:
        return own
    largest = {
        r: Figures(max(each[r].typical for each in found.values()), max(each[r].peak for each in found.values()))
        for r in Resource
    }
    return replace(own, figures=largest, borrowed_from=max(found, key=lambda ref: found[ref][Resource.MEMORY].typical))
