"""Holds the rolling window of usage samples for one workload."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.times import HOUR
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.samples import Samples
from verticalsizer.model.usage import SEVERE_THROTTLING, ContainerUsage, WorkloadUsage
from verticalsizer.prometheus.client import Series
from verticalsizer.prometheus.container_starts import Start
from verticalsizer.prometheus.packed_samples import PackedSamples, as_hourly_peaks

RECENT_STEPS = 12  # Throttling is remembered for this many steps.
_STARTS_KEPT = 3
_NEW_PEAK_FACTOR = 1.02


class Source(NamedTuple):
    """Identifies the container that a series belongs to."""

    pod: str
    container: str
    node: str | None = None  # It is set only for the pods of a DaemonSet.
    run: str = ""  # It changes when the container restarts.


@dataclass(slots=True)
class _ContainerWindow:
    """The samples of one container, either over all of the workload's pods or on one node."""

    values: dict[Resource, NDArray[np.float32]] = field(default_factory=dict)  # Only while a read is under way.
    packed: PackedSamples | None = None  # The same values, between two reads.
    first_minutes: dict[int, float] = field(default_factory=dict)  # CPU rates just after a start, by time.
    throttled: dict[int, float] = field(default_factory=dict)  # The highest throttled share in each step, by time.
    throttled_now: dict[str, float] = field(default_factory=dict)  # The latest throttled share, by pod.
    live_memory: float = 0.0

    def unpack(self) -> None:
        if self.packed is not None:
            self.values, self.packed = {resource: each.values for resource, each in self.packed.items()}, None


class UsageWindow:
    """The usage of one workload over the last `lookback` seconds, with the busiest replica's value at each step."""

    def __init__(self, lookback: int, step: int, end: int, start_span: int, *, is_detailed: bool = True) -> None:
        """`start_span` is the number of seconds for which a container's start affects its CPU rates."""
        self.lookback, self.step, self.end, self._start_span = lookback, step, end, start_span
        self.is_detailed = is_detailed  # If it is not detailed, older memory usage is kept as one peak for each hour.
        # Whether something that calls for a reconcile, such as a new peak or severe throttling, has happened since the
        # window was last advanced.
        self.needs_reconcile = False
        self.loaded_until: int | None = None
        self.last_seen: dict[str, int] = {}
        self._confusion: tuple[int, Ref] | None = None
        self._length = -(-lookback // step)
        self._windows: dict[tuple[str | None, str], _ContainerWindow] = defaultdict(_ContainerWindow)
        self._runs: dict[Source, tuple[int, int]] = {}  # The times of each run's first and last CPU rate.
        self._new_starts: dict[Source, Start] = {}
        # The starts that still have to be measured, by container. They stay here if the query for them fails.
        self._unmeasured: dict[str, Start] = {}
        self._starts: dict[str, dict[int, float]] = defaultdict(dict)

    @property
    def start(self) -> int:
        return self.end - (self._length - 1) * self.step

    def advance(self, end: int) -> None:
        """Move the window forward so that it ends at `end`, and drop the samples that fall out of it.

        The samples are copied into new arrays, because a reconcile may still be reading the old ones.
        """
        shift = max(min((end - self.end) // self.step, self._length), 0)
        self._runs = {source: times for source, times in self._runs.items() if times[1] > self.end - HOUR}
        self.needs_reconcile = self.is_detailed and end // HOUR != self.end // HOUR
        self.end = max(end, self.end)
        for key, window in list(self._windows.items()):
            window.unpack()
            window.throttled_now = {}
            if shift:
                blank = np.full(shift, np.nan, np.float32)
                window.values = {r: np.concatenate((values[shift:], blank)) for r, values in window.values.items()}
                window.first_minutes = {time: n for time, n in window.first_minutes.items() if time >= self.start}
                window.throttled = {t: n for t, n in window.throttled.items() if t > end - RECENT_STEPS * self.step}
                if all(np.isnan(values).all() for values in window.values.values()):
                    del self._windows[key]

    def add(self, resource: Resource, source: Source, series: Series, asked_from: int) -> None:
        """Merge a series of CPU or memory usage into the window.

        Each step keeps the highest value of any replica, so reading a step twice does no harm. CPU rates from just
        after a container's start are kept apart from the others.
        """
        inside = (series.times >= self.start) & (series.times <= self.end)
        times, values = series.times[inside], series.values[inside]
        if not len(times):
            return

        self.last_seen[source.pod] = max(self.last_seen.get(source.pod, 0), int(times[-1]))
        early = self._note_run(source, times, values, asked_from) if resource is Resource.CPU else 0
        index = (times[early:] - self.start) // self.step
        for window in self._windows_of(source):
            window.unpack()
            if resource not in window.values:
                window.values[resource] = np.full(self._length, np.nan, np.float32)
            elif self.loaded_until and len(index):
                self.needs_reconcile |= bool(
                    values[early:].max() > _NEW_PEAK_FACTOR * np.fmax.reduce(window.values[resource])
                )
            window.values[resource][index] = np.fmax(window.values[resource][index], values[early:])
            for time, cores in zip(times[:early].tolist(), values[:early].tolist(), strict=True):
                window.first_minutes[time] = max(window.first_minutes.get(time, 0), cores)

    def add_throttling(self, source: Source, series: Series, now: int) -> None:
        for window in self._windows_of(source):
            for time, share in zip(series.times.tolist(), series.values.tolist(), strict=True):
                step = time // self.step * self.step
                window.throttled[step] = max(window.throttled.get(step, 0), share)
                if time == now:
                    window.throttled_now[source.pod] = max(window.throttled_now.get(source.pod, 0), share)
                    self.needs_reconcile |= share >= SEVERE_THROTTLING

    def forget_live_memory(self) -> None:
        for window in self._windows.values():
            window.live_memory = 0.0

    def add_live_memory(self, source: Source, series: Series) -> None:
        for window in self._windows_of(source):
            window.live_memory = float(series.values.max(initial=window.live_memory))

    def forget_past_pods(self, is_present: Callable[[str], bool], before: int) -> None:
        """Forget the pods that no longer exist, and those of their runs that ended before `before`.

        No later read starts earlier than `before`, so none will return such a run again.
        """
        self.last_seen = {pod: time for pod, time in self.last_seen.items() if is_present(pod)}
        self._runs = {run: times for run, times in self._runs.items() if times[1] >= before or is_present(run.pod)}

    def forget_past_nodes(self, is_node: Callable[[str], bool]) -> None:
        """Drop the per-node samples of nodes that no longer exist."""
        for node, container in [key for key in self._windows if key[0] and not is_node(key[0])]:
            del self._windows[node, container]

    def note_ambiguous_name(self, other: Ref, time: int) -> None:
        """Record that a pod name which was seen at this time could also belong to another workload."""
        self._confusion = max(self._confusion or (time, other), (time, other))

    def starts_to_measure(self) -> dict[str, Start]:
        """Return the start of each container whose CPU should be measured from raw samples.

        That is the heaviest of the container's last few starts, if it used clearly more than the container's median
        rate.
        """
        finished: dict[str, list[Start]] = defaultdict(list)
        for source, start in list(self._new_starts.items()):
            if start.time + self._start_span <= self.end:
                finished[source.container].append(self._new_starts.pop(source))
        for container, starts in finished.items():
            latest = sorted(starts)[-_STARTS_KEPT:]
            for start in latest:
                self._note_start(container, start.time, 0.0)
            steady = self._windows[None, container].values.get(Resource.CPU, np.empty(0))
            steady, start = steady[~np.isnan(steady)], max(latest, key=lambda start: start.cores)
            if len(steady) and start.stands_out_from(float(np.median(steady))):
                self._unmeasured[container] = start
        return dict(self._unmeasured)

    def note_measured(self, container: str, cores: float) -> None:
        """Record the peak CPU that was measured for a start that `starts_to_measure` returned."""
        self._note_start(container, self._unmeasured.pop(container).time, cores)

    def _note_start(self, container: str, time: int, cores: float) -> None:
        self._starts[container] = dict(sorted({**self._starts[container], time: cores}.items())[-_STARTS_KEPT:])

    def usage(self, throttled_since: float) -> WorkloadUsage:
        """Return the contents of the window in the form that the planner takes."""
        by_node: dict[str | None, dict[str, ContainerUsage]] = defaultdict(dict)
        for (node, container), window in self._windows.items():
            by_node[node][container] = ContainerUsage(
                self._packed(window),
                sum(window.throttled.values()) / max(len(window.throttled), 1),
                window.live_memory,
                dict(window.first_minutes),
                {time: cores for time, cores in self._starts[container].items() if time >= self.start},
                dict(window.throttled_now),
                throttled_since,
            )
        confused = self._confusion[1] if self._confusion and self._confusion[0] >= self.start else None
        nodes: Mapping[str, Mapping[str, ContainerUsage]] = {node: each for node, each in by_node.items() if node}
        return WorkloadUsage(by_node[None], dict(self.last_seen), confused, nodes)

    def _packed(self, window: _ContainerWindow) -> PackedSamples:
        if window.packed is None:
            values = window.values
            if Resource.MEMORY in values and not self.is_detailed:
                values[Resource.MEMORY] = as_hourly_peaks(Samples(self.end, self.step, values[Resource.MEMORY]))
            window.packed, window.values = PackedSamples(self.end, self.step, self._length, values), {}
        return window.packed

    def _windows_of(self, source: Source) -> list[_ContainerWindow]:
        """Return the container's window for the whole workload, and its window for the node if the source has one."""
        return [self._windows[node, source.container] for node in {None, source.node}]

    def _note_run(self, source: Source, times: NDArray[np.int64], rates: NDArray[np.float64], asked_from: int) -> int:
        """Record a run of a container, and return how many of these rates belong to its start.

        A run that was already under way at `asked_from` has no such rates.
        """
        first = self._runs[source][0] if source in self._runs else int(times[0]) if times[0] > asked_from else 0
        is_new, self._runs[source] = source not in self._runs, (first, int(times[-1]))
        early = int(np.searchsorted(times, first + self._start_span))
        if early and (is_new or source in self._new_starts):
            earlier = 0.0 if is_new else self._new_starts[source].cores
            self._new_starts[source] = Start(first, source.pod, float(rates[:early].max(initial=earlier)))
        return early
