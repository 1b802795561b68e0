"""From samples to usage figures, and how far they can be trusted."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from verticalsizer.model.clock import DAY, HOUR, WEEK, format_duration
from verticalsizer.model.peaks import Peak, Peaks, with_peak
from verticalsizer.model.pod import Ref
from verticalsizer.model.quantity import BYTE, CORE, Resource, format_quantity, percent_of, round_up
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.spec import Policies, Policy, Strategy
from verticalsizer.model.usage import ContainerUsage, Samples, WorkloadUsage, stale_after
from verticalsizer.sizing.goals.adaptive import Adaptation, adapt
from verticalsizer.sizing.groups import Group

_THROTTLED_SHARE = 0.01
_IMPLAUSIBLE_SHARE = 0.05  # dropping more than this would move a 95th percentile


@dataclass(frozen=True, slots=True)
class Figures:
    typical: int  # the percentile over the whole window
    peak: int
    adaptation: Adaptation | None = None

    @property
    def measured_need(self) -> int:
        return self.adaptation.typical if self.adaptation else self.typical


@dataclass(frozen=True, slots=True)
class Estimate:
    """With no figures the container is left alone. With figures and a doubt it may grow, but not shrink."""

    figures: Mapping[Resource, Figures] = field(default_factory=dict)
    doubt: Cause | None = None
    throttled: bool = False
    live_memory: int = 0
    start_up: int = 0  # the CPU that its recent starts used
    borrowed_from: Ref | None = None  # the workload whose figures stand in for its own
    peaks: Peaks = field(default_factory=Peaks)  # of memory, as far back as they are remembered
    long_history: frozenset[Resource] = frozenset()  # those with enough history to lower a limit by


def padded(amount: int, resource: Resource, policy: Policy) -> int:
    return max(round_up(percent_of(amount, 100 + policy.padding_percent), resource.unit), resource.unit)


def needed(figures: Figures, resource: Resource, policy: Policy) -> int:
    """The request before any bound."""
    if figures.adaptation:
        return padded(
            figures.adaptation.typical, resource, replace(policy, padding_percent=figures.adaptation.padding_percent)
        )
    return padded(figures.typical, resource, policy)


def estimate(group: Group, container: str, usage: WorkloadUsage, largest_node: int | None, now: float) -> Estimate:
    policies = group.spec.policies_for(container)
    assert policies is not None
    subject = f"{group.workload} container {container}"
    measured = usage.containers.get(container, ContainerUsage({}))
    if usage.loading:
        return Estimate(doubt=Cause(Reason.INSUFFICIENT_HISTORY, f"The history of {subject} is still being read."))
    samples, implausible = counted_samples(measured, group.spec.ignore_before), False
    if largest_node and Resource.CPU in samples:
        samples[Resource.CPU], implausible = _without_impossible_rates(samples[Resource.CPU], largest_node)
    doubt = _partial_view(subject, group, usage, samples, now)
    if implausible:
        cores = format_quantity(Resource.CPU, largest_node or 0)
        doubt = Cause(
            Reason.IMPLAUSIBLE_HISTORY,
            f"{subject} has many CPU rates above {cores} cores, the largest node. Check how its kubelet is scraped.",
        )
    if lack := _lack_of_history(subject, group, samples, policies, now):
        return Estimate(doubt=doubt if doubt and doubt.reason is not Reason.REPLICA_NOT_MEASURED else lack)
    long_history = {r for r in Resource if _history(samples[r], r, group) >= min(WEEK, policies[r].window)}
    if group.is_batch and np.isnan(measured.samples[Resource.CPU].values).all():
        # Its runs end within a container's first minutes, where rates are spread thin and throttling is not read.
        long_history.discard(Resource.CPU)
    if not group.is_batch:  # for a Job, its first minutes may be all there is
        samples[Resource.CPU] = _steady(samples[Resource.CPU], measured, policies[Resource.CPU].window)
    adapts = (
        group.spec.strategy is Strategy.ADAPTIVE and not group.is_batch
    )  # a Job's last hour says nothing of its next run
    starts = [round(cores * CORE) for time, cores in measured.starts.items() if time >= group.spec.ignore_before]
    return Estimate(
        figures={resource: figures(samples[resource], resource, policies[resource], adapts) for resource in Resource},
        doubt=doubt,
        throttled=measured.throttled_share > _THROTTLED_SHARE,
        live_memory=round(measured.live_memory) * BYTE,
        start_up=0 if group.is_batch else max((n for n in starts if n <= (largest_node or n)), default=0),
        peaks=_peaks(group, container, samples[Resource.MEMORY], measured.live_memory, now),
        long_history=frozenset(long_history),
    )


def _peaks(group: Group, container: str, memory: Samples, live_memory: float, now: float) -> Peaks:
    """Those that status remembers, with the window's highest sample and the present use of page cache."""
    earlier, since = group.published.peaks.get(container, Peaks()), group.spec.ignore_before
    times, values = _present(memory)
    latest_highest = len(values) - 1 - int(np.argmax(values[::-1]))
    peak = Peak(float(times[latest_highest]), round(values[latest_highest] * BYTE))
    return Peaks(
        with_peak(earlier.working_set, peak, since, now),
        with_peak(earlier.with_cache, Peak(now, round(live_memory) * BYTE), since, now),
    )


def counted_samples(measured: ContainerUsage, ignore_before: float) -> dict[Resource, Samples]:
    """All samples, a container's first minutes included, from the time that the spec names."""
    counted = {}
    for resource, samples in measured.samples.items():
        values = samples.values.copy()
        for time, cores in measured.first_minutes.items() if resource is Resource.CPU else ():
            if 0 <= (back := (samples.end - time) // samples.step) < len(values):
                values[-1 - back] = np.fmax(values[-1 - back], cores)
        if ignore_before:  # a sample covers the step before its time
            values[samples.times - samples.step < ignore_before] = np.nan
        counted[resource] = replace(samples, values=values)
    return counted


def _steady(counted: Samples, measured: ContainerUsage, window: int) -> Samples:
    """Without the first minutes of any container, unless nothing else is known."""
    if not measured.first_minutes:
        return counted
    steady = replace(counted, values=np.minimum(counted.values, measured.samples[Resource.CPU].values))
    return steady if len(_present(steady, window)[0]) else counted


def figures(samples: Samples, resource: Resource, policy: Policy, adapts: bool) -> Figures:
    times, values = _present(samples, policy.window)
    peak = values.max()
    if resource is Resource.MEMORY:
        values = _hourly_peaks(times, values, samples.end, policy.window)
    typical = np.percentile(values, policy.percentile)
    # To the nearest millicore, or floating-point noise would turn a flat 200m into 201m.
    return Figures(round(typical * 1000), round(peak * 1000), adapt(samples, resource, policy) if adapts else None)


def _hourly_peaks(times: NDArray[np.int64], values: NDArray[np.float64], end: int, window: int) -> NDArray[np.float64]:
    """By hours of the clock. Hours counted back from now would regroup the samples, and move the size, at each step."""
    hours = (times - 1) // HOUR  # a sample covers the step before its time
    peaks = np.maximum.reduceat(values, np.flatnonzero(np.diff(hours, prepend=hours[0] - 1)))
    # The oldest hour leaves the window all at once, when the running hour begins.
    is_cut_short = hours[0] * HOUR < end - window
    return peaks[1:] if is_cut_short and window >= DAY and len(peaks) > 1 else peaks


def _present(samples: Samples, window: int | None = None) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    times = samples.times
    keep = ~np.isnan(samples.values)
    if window is not None:
        keep &= times > samples.end - window
    return times[keep], samples.values[keep].astype(np.float64)


def _without_impossible_rates(samples: Samples, largest_node: int) -> tuple[Samples, bool]:
    impossible = samples.values > largest_node / CORE
    kept = Samples(samples.end, samples.step, np.where(impossible, np.float32("nan"), samples.values))
    return kept, bool(impossible.sum() > _IMPLAUSIBLE_SHARE * np.count_nonzero(~np.isnan(samples.values)))


def _lack_of_history(
    subject: str, group: Group, samples: Mapping[Resource, Samples], policies: Policies, now: float
) -> Cause | None:
    for resource in Resource:
        times = _present(samples[resource])[0] if resource in samples else np.empty(0, np.int64)
        if not len(times) and resource in samples and group.spec.ignore_before:
            return Cause(
                Reason.INSUFFICIENT_HISTORY, f"{subject} has no history since ignoreBefore. Wait, or remove it."
            )
        if not len(times):
            return Cause(
                Reason.NO_METRICS,
                f"Prometheus has no {resource} series for {subject}. Unless it is new, check that the kubelets' "
                "/metrics/cadvisor is scraped, with the labels namespace, pod and container, "
                "and passes any --prometheus-matcher.",
            )
        end, step = samples[resource].end, samples[resource].step
        # A batch workload is silent between its runs, so only a pod that has run for a while owes samples.
        owes_samples = group.running_since(now - stale_after(step) if group.is_batch else now)
        if times[-1] <= end - policies[resource].window or (owes_samples and times[-1] < now - stale_after(step)):
            return Cause(
                Reason.STALE_HISTORY,
                f"The last {resource} sample of {subject} is {format_duration(now - times[-1])} old. "
                "Check that its kubelet is scraped.",
            )
        if (history := _history(samples[resource], resource, group)) < group.spec.min_history:
            return Cause(
                Reason.INSUFFICIENT_HISTORY,
                f"{subject} has {format_duration(history)} of history, and minHistory is "
                f"{format_duration(group.spec.min_history)}. Wait, or lower minHistory.",
            )
    return None


def _history(samples: Samples, resource: Resource, group: Group) -> int:
    """How long a time the samples speak for: their span, if they cover half of it. A Job's need only span it."""
    times, step = _present(samples)[0], samples.step
    # A rate needs two scrapes and a step must close, so the ends of the history never show.
    # Memory counts by the hour, and may have been read that way.
    grain = max(step, HOUR) if resource is Resource.MEMORY else step
    span, covered = int(times[-1] - times[0]) + 2 * step + grain, int((np.diff(times // grain) > 0).sum()) + 1
    return span if group.is_batch else min(span, 2 * (covered + 2) * grain)


def _partial_view(
    subject: str, group: Group, usage: WorkloadUsage, samples: Mapping[Resource, Samples], now: float
) -> Cause | None:
    if usage.confused_with:
        return Cause(
            Reason.AMBIGUOUS_HISTORY,
            f"Past pods of {group.workload} cannot be told from those of {usage.confused_with} by name, so they are "
            "left out and nothing shrinks. Rename one of the two.",
        )
    for series in samples.values():
        cutoff = now - stale_after(series.step)
        for pod in group.running_since(cutoff):
            if usage.last_seen.get(pod.name, 0) < cutoff:
                return Cause(
                    Reason.REPLICA_NOT_MEASURED,
                    f"{subject} does not shrink while pod {pod.name} has no recent samples. "
                    f"Check that node {pod.node} is scraped.",
                )
    return None
