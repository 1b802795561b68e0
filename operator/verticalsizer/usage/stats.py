"""Computes the usage statistics of each managed container of a workload."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from verticalsizer.api.spec_enums import Strategy
from verticalsizer.kube.quantity import BYTE, CORE, Resource
from verticalsizer.kube.times import WEEK
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.samples import Samples
from verticalsizer.model.usage import ContainerUsage, WorkloadUsage
from verticalsizer.model.usage_stats import ResourceStats, UsageStats, WorkloadStats
from verticalsizer.model.workload import Workload
from verticalsizer.model.workload_inputs import StandIns
from verticalsizer.reasons import Trait
from verticalsizer.usage.data_quality import check_data
from verticalsizer.usage.memory_peaks import updated_peaks
from verticalsizer.usage.percentile import resource_stats

_THROTTLED_SHARE = 0.01  # Of CPU periods.


def workload_stats(
    workload: Workload,
    stand_ins: StandIns,
    all_usage: Mapping[Ref, WorkloadUsage],
    largest_node_cpu: int | None,
    now: float,
) -> WorkloadStats:
    """Return the statistics over all replicas, and for a DaemonSet also those of each node."""
    usage = all_usage.get(workload.ref, WorkloadUsage())
    containers = {}
    for name in workload.managed_containers:
        own = _container_stats(workload, name, usage, largest_node_cpu, now)
        is_new = not own.resources and own.data_problem and Trait.NEW_WORKLOAD in own.data_problem.reason.traits
        others = stand_ins.get(name, ()) if is_new else ()
        containers[name] = _borrowed_stats(own, workload, name, others, all_usage, largest_node_cpu, now)

    by_node = {}
    for pod in workload.pods if workload.is_per_node else ():
        if pod.node and pod.node in usage.by_node:
            one_pod, local = replace(workload, pods=(pod,)), replace(usage, containers=usage.by_node[pod.node])
            found = {name: _container_stats(one_pod, name, local, largest_node_cpu, now) for name in containers}
            # A node with too little history uses that of the whole DaemonSet. Status remembers peaks only for the
            # whole DaemonSet, so a fitted limit covers the busiest node's peak everywhere.
            by_node[pod.node] = {
                name: replace(stats, peaks=containers[name].peaks) if stats.resources else containers[name]
                for name, stats in found.items()
            }
    return WorkloadStats(containers, by_node)


def _container_stats(
    workload: Workload, container: str, usage: WorkloadUsage, largest_node_cpu: int | None, now: float
) -> UsageStats:
    spec, policies = workload.spec, workload.spec.policies_for(container)
    measured = usage.containers.get(container, ContainerUsage({}))
    samples, coverage, data_problem, is_usable = check_data(workload, container, usage, largest_node_cpu, now)
    if not is_usable:
        return UsageStats(data_problem=data_problem)

    is_batch = workload.is_batch
    long_history = {r for r in Resource if coverage[r].length >= min(WEEK, policies[r].window)}
    if is_batch and np.isnan(measured.samples[Resource.CPU].values).all():
        # Every run ended within its first minutes. Rates understate such short runs, and throttling is not read.
        long_history.discard(Resource.CPU)
    if not is_batch:  # A Job's first minutes may be all of its run, so they count.
        samples[Resource.CPU] = _without_first_minutes(samples[Resource.CPU], measured, policies[Resource.CPU].window)

    # Adaptive follows the last hours, and those say nothing about the next run of a Job.
    is_adaptive = spec.strategy is Strategy.ADAPTIVE and not is_batch
    starts = [round(cores * CORE) for time, cores in measured.starts.items() if time >= spec.ignore_before]
    plausible_starts = [cpu for cpu in starts if cpu <= (largest_node_cpu or cpu)]
    earlier_peaks = workload.stored.peaks.get(container)
    return UsageStats(
        resources={r: resource_stats(samples[r], r, policies[r], is_adaptive=is_adaptive) for r in Resource},
        data_problem=data_problem,
        is_throttled=measured.throttled_share > _THROTTLED_SHARE,
        live_memory=round(measured.live_memory) * BYTE,
        startup_cpu=0 if is_batch else max(plausible_starts, default=0),
        peaks=updated_peaks(earlier_peaks, samples[Resource.MEMORY], measured.live_memory, spec.ignore_before, now),
        long_history=frozenset(long_history),
    )


def _without_first_minutes(counted: Samples, measured: ContainerUsage, window: int) -> Samples:
    """Leave out the first minutes after each container start, unless no other sample would be left."""
    if not measured.first_minutes:
        return counted
    steady = replace(counted, values=np.minimum(counted.values, measured.samples[Resource.CPU].values))
    return steady if len(steady.present(window)[0]) else counted


def _borrowed_stats(
    own: UsageStats,
    workload: Workload,
    container: str,
    stand_ins: Iterable[tuple[Ref, str]],
    all_usage: Mapping[Ref, WorkloadUsage],
    largest_node_cpu: int | None,
    now: float,
) -> UsageStats:
    """Use the highest usage of other containers that run the same image.

    The container keeps its `data_problem`, so no pod is shrunk or evicted because of another workload's usage.
    """
    found = {}
    for other, name in stand_ins:
        if measured := all_usage.get(other, WorkloadUsage()).containers.get(name):
            usage = WorkloadUsage({container: measured})
            if resources := _container_stats(
                replace(workload, pods=()), container, usage, largest_node_cpu, now
            ).resources:
                found[other] = resources
    if not found:
        return own
    highest = {
        resource: ResourceStats(
            percentile=max(each[resource].percentile for each in found.values()),
            peak=max(each[resource].peak for each in found.values()),
        )
        for resource in Resource
    }
    source = max(found, key=lambda ref: found[ref][Resource.MEMORY].percentile)
    return replace(own, resources=highest, borrowed_from=source)
