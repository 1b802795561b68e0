"""Decides whether a container's samples are enough to size it, and complete enough to shrink it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from verticalsizer.kube.quantity import CORE, Resource, format_quantity
from verticalsizer.kube.times import HOUR, MINUTE, format_duration
from verticalsizer.model.samples import Samples
from verticalsizer.model.usage import ContainerUsage, WorkloadUsage
from verticalsizer.model.workload import Workload
from verticalsizer.reasons import Cause, Reason

# If more than this share of the samples had to be dropped, the 95th percentile would move.
_MAX_IMPLAUSIBLE_SHARE = 0.05


class Coverage(NamedTuple):
    """How much history one series of samples is."""

    last_time: int
    length: int  # In seconds.


class CheckedData(NamedTuple):
    samples: dict[Resource, Samples]
    coverage: Mapping[Resource, Coverage]  # Of the resources that have a sample.
    problem: Cause | None
    is_usable: bool  # If it is usable but has a problem, the container may grow but not shrink.


def check_data(
    workload: Workload, container: str, usage: WorkloadUsage, largest_node_cpu: int | None, now: float
) -> CheckedData:
    subject = f"{workload.ref} container {container}"
    if usage.loading:
        still_loading = Cause(Reason.INSUFFICIENT_HISTORY, f"The history of {subject} is still being read.")
        return CheckedData({}, {}, still_loading, is_usable=False)

    samples = counted_samples(usage.containers.get(container, ContainerUsage({})), workload.spec.ignore_before)
    problem = _why_incomplete(subject, workload, usage, samples, now)
    if largest_node_cpu and Resource.CPU in samples:
        samples[Resource.CPU], is_implausible = _without_impossible_rates(samples[Resource.CPU], largest_node_cpu)
        if is_implausible:
            cores = format_quantity(Resource.CPU, largest_node_cpu)
            problem = Cause(
                Reason.IMPLAUSIBLE_HISTORY,
                f"{subject} has many CPU rates above {cores} cores, the largest node",
                "Check how its kubelet is scraped.",
            )
    coverage = {r: found for r, series in samples.items() if (found := _coverage(series, r, workload.is_batch))}
    if too_little := _why_too_little(subject, workload, container, samples, coverage, now):
        # Samples that were left out explain a short history. One replica without samples does not.
        explains_it = problem and problem.reason is not Reason.REPLICA_NOT_MEASURED
        return CheckedData(samples, coverage, problem if explains_it else too_little, is_usable=False)
    return CheckedData(samples, coverage, problem, is_usable=True)


def counted_samples(measured: ContainerUsage, ignore_before: float) -> dict[Resource, Samples]:
    """Return all samples since `ignoreBefore`, including those of the first minutes after a container start."""
    counted = {}
    for resource, samples in measured.samples.items():
        values = samples.values.copy()
        for time, cores in measured.first_minutes.items() if resource is Resource.CPU else ():
            if 0 <= (steps_back := (samples.end - time) // samples.step) < len(values):
                values[-1 - steps_back] = np.fmax(values[-1 - steps_back], cores)
        if ignore_before:  # A sample covers the step before its time.
            values[samples.times - samples.step < ignore_before] = np.nan
        counted[resource] = Samples(samples.end, samples.step, values)
    return counted


def _coverage(samples: Samples, resource: Resource, is_batch: bool) -> Coverage | None:
    """Samples count as the time that they span, if they cover at least half of it. A Job's need only span the time."""
    times, step = samples.present()[0], samples.step
    if not len(times):
        return None
    # Memory counts by the hour, and may have been read that way.
    grain = max(step, HOUR) if resource is Resource.MEMORY else step
    # A rate needs two scrapes and a step must end before it has a sample, so both ends of the history are missing.
    span = int(times[-1] - times[0]) + 2 * step + grain
    grains = times // grain
    covered_grains = int(np.count_nonzero(grains[1:] != grains[:-1])) + 1
    return Coverage(int(times[-1]), span if is_batch else min(span, 2 * (covered_grains + 2) * grain))


def _stale_after(step: int) -> int:
    """Return the age in seconds at which the last sample no longer describes the present."""
    return max(3 * step, 5 * MINUTE)


def _without_impossible_rates(samples: Samples, largest_node_cpu: int) -> tuple[Samples, bool]:
    """Drop CPU rates that no node could deliver, and say whether there were too many of them."""
    impossible = samples.values > largest_node_cpu / CORE
    if not impossible.any():
        return samples, False
    kept = Samples(samples.end, samples.step, np.where(impossible, np.float32("nan"), samples.values))
    return kept, bool(impossible.sum() > _MAX_IMPLAUSIBLE_SHARE * np.count_nonzero(~np.isnan(samples.values)))


def _why_too_little(
    subject: str,
    workload: Workload,
    container: str,
    samples: Mapping[Resource, Samples],
    coverage: Mapping[Resource, Coverage],
    now: float,
) -> Cause | None:
    spec = workload.spec
    for resource, policy in spec.policies_for(container).items():
        if resource not in coverage and resource in samples and spec.ignore_before:
            problem = f"{subject} has no history since ignoreBefore"
            return Cause(Reason.INSUFFICIENT_HISTORY, problem, "Wait, or remove it.")
        if resource not in coverage:
            return Cause(
                Reason.NO_METRICS,
                f"Prometheus has no {resource} series for {subject}",
                "Unless it is new, check that the kubelets' /metrics/cadvisor is scraped, with the labels namespace, "
                "pod and container, and passes any --prometheus-matcher.",
            )
        last_time, length = coverage[resource]
        stale_before = now - _stale_after(samples[resource].step)
        # A batch workload has no samples between its runs, so we expect them only of a pod that has run for a while.
        expects_samples = workload.pods_running_since(stale_before if workload.is_batch else now)
        if last_time <= samples[resource].end - policy.window or (expects_samples and last_time < stale_before):
            return Cause(
                Reason.STALE_HISTORY,
                f"The last {resource} sample of {subject} is {format_duration(now - last_time)} old",
                "Check that its kubelet is scraped.",
            )
        if length < spec.min_history:
            return Cause(
                Reason.INSUFFICIENT_HISTORY,
                f"{subject} has {format_duration(length)} of history, and minHistory is "
                f"{format_duration(spec.min_history)}",
                "Wait, or lower minHistory.",
            )
    return None


def _why_incomplete(
    subject: str, workload: Workload, usage: WorkloadUsage, samples: Mapping[Resource, Samples], now: float
) -> Cause | None:
    if usage.ambiguous_with:
        return Cause(
            Reason.AMBIGUOUS_HISTORY,
            f"Past pods of {workload.ref} cannot be told from those of {usage.ambiguous_with} by name, so they are "
            "left out and nothing shrinks",
            "Rename one of the two.",
        )
    for series in samples.values():
        stale_before = now - _stale_after(series.step)
        for pod in workload.pods_running_since(stale_before):
            if usage.last_seen.get(pod.name, 0) < stale_before:
                return Cause(
                    Reason.REPLICA_NOT_MEASURED,
                    f"{subject} does not shrink while pod {pod.name} has no recent samples",
                    f"Check that node {pod.node} is scraped.",
                )
    return None
