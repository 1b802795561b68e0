"""Reads the usage of a group of workloads from Prometheus into their usage windows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from verticalsizer.kube.quantity import Resource, round_down, round_up
from verticalsizer.kube.times import HOUR
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.prometheus.client import INSTANT, Prometheus, Series
from verticalsizer.prometheus.container_starts import peak_cpu_rate
from verticalsizer.prometheus.failures import TooLargeError
from verticalsizer.prometheus.pod_names import PodNames
from verticalsizer.prometheus.queries import RUN_LABEL, Queries
from verticalsizer.prometheus.query_batch import QueryBatch
from verticalsizer.prometheus.usage_window import RECENT_STEPS, Source, UsageWindow

# In characters. A URL that holds the matcher three times must still pass a proxy that allows 4 KB.
MAX_MATCHER_LENGTH = 1000
MAX_STEPS, MIN_STEPS = 2500, 100  # Bounds on the steps in one query. Prometheus refuses more than 11,000.
_POINTS_PER_ANSWER = 100_000  # Responses are kept to about this size, because parsing one blocks the whole process.
# The labels of a series take as much space as this many points. That matters where pods are often replaced.
_POINTS_PER_SERIES = 25
Query = Callable[[Queries, Sequence[str]], str]


@dataclass(frozen=True, slots=True)
class Loader:
    """Runs the queries for a group of workloads in one namespace, and adds each series to its workload's window."""

    prometheus: Prometheus
    queries: Queries
    names: PodNames
    windows: Mapping[Ref, UsageWindow]
    max_steps: int
    batch: QueryBatch | None

    def load(self, start: int, end: int, now: int, before_reconcile: bool) -> None:
        """Read CPU and memory usage from `start` to `end`, and then throttling, live memory and start-up CPU.

        Live memory is read only on the first load, or if `before_reconcile` says that a reconcile will follow.
        """
        step = self.queries.step
        self._load(Resource.CPU, Queries.cpu, start, end, step, start)

        # Unless a window needs every sample, memory is read as one peak for each complete hour.
        # Some servers move a range's times onto multiples of its step, so every range here starts on such a multiple.
        first_hour, last_hour, detailed_from = round_up(start, HOUR), round_down(end - step, HOUR), start
        is_hourly = HOUR % step == 0 and not any(window.is_detailed for window in self.windows.values())
        if is_hourly and last_hour - first_hour >= HOUR:
            self._load(Resource.MEMORY, partial(Queries.memory, over=HOUR), first_hour, last_hour, HOUR, start)
            detailed_from = last_hour + step
        self._load(Resource.MEMORY, Queries.memory, detailed_from, end, step, start)

        is_first = any(window.loaded_until is None for window in self.windows.values())
        earlier = [(end - (RECENT_STEPS - 1) * step, end, step)] if is_first else []
        for span in (*earlier, (now, now, INSTANT)):
            for window, source, series in self._read(Queries.throttled_share, *span):
                window.add_throttling(source, series, now)
        if before_reconcile or is_first:  # A change in live memory never triggers a reconcile.
            live = list(self._read(Queries.live_memory, now, now, INSTANT))
            for window in self.windows.values():
                window.forget_live_memory()
            for window, source, series in live:
                window.add_live_memory(source, series)
        for window in self.windows.values():
            self._measure_starts(window)
            window.loaded_until = end
            window.forget_past_pods(self.names.is_present, start)
            window.forget_past_nodes(self.names.is_node)

    def _load(self, resource: Resource, query: Query, start: int, end: int, step: int, asked_from: int) -> None:
        """Read one resource over a range, split into as many queries as it takes to keep each response small."""
        containers = sum(map(self.names.containers_of, self.windows))
        pods_per_step = sum(len(window.last_seen) for window in self.windows.values()) * step // max(end - start, step)
        steps = min(_POINTS_PER_ANSWER // max(containers + _POINTS_PER_SERIES * pods_per_step, 1), self.max_steps)
        span = max(step * steps, round_up(MIN_STEPS * self.queries.step, step))
        for first in range(start, end + 1, span):
            for window, source, series in self._read(query, first, min(first + span - step, end), step):
                window.add(resource, source, series, asked_from)

    def _measure_starts(self, window: UsageWindow) -> None:
        """Measure the peak CPU of the window's heavy container starts, from raw samples."""
        before, after = self.queries.lookbehind + self.queries.step, 2 * self.queries.lookbehind
        for container, start in window.starts_to_measure().items():
            query = self.queries.raw_cpu(start.pod, container, before + after)
            counters = self.prometheus.at_instant(query, start.time + after)
            window.note_measured(container, peak_cpu_rate(counters, start.time - before))

    def _read(self, query: Query, start: int, end: int, step: int) -> Iterator[tuple[UsageWindow, Source, Series]]:
        """Run a query, and yield each series with the window and the container that it belongs to.

        A series whose pod name fits several workloads is left out, and the ambiguity is noted in their windows.
        """
        prefixes = self._prefixes()
        # The server tries a regular expression on every pod name that it has. So if we want most of the namespace, we
        # leave the pod matcher out.
        wants_most = not self.prometheus.always_names_pods and self.names.cover_most_containers(self.windows)
        if wants_most or len("|".join(prefixes)) > MAX_MATCHER_LENGTH:
            prefixes = []
        labels = self.queries.labels
        for series in self._answer(query, prefixes, start, end, step):
            pod, container, node, run = (series.labels.get(key, "") for key in (*labels[1:], RUN_LABEL))
            owners = self.names.workloads_of(pod) if len(series.times) else set()
            for ref in owners & self.windows.keys():
                if len(owners) > 1:
                    self.windows[ref].note_ambiguous_name(min(owners - {ref}), int(series.times[-1]))
                else:
                    # A node that is gone gets no window of its own. Its samples still count for the whole workload.
                    home = self.names.node_of(pod) or node
                    is_per_node = ref.traits.is_per_node and self.names.is_node(home)
                    yield self.windows[ref], Source(pod, container, home if is_per_node else None, run), series

    def _answer(self, query: Query, prefixes: Sequence[str], start: int, end: int, step: int) -> Iterable[Series]:
        """Take this namespace's part of a shared query if that is possible, and otherwise send a query of its own."""
        if self.batch and not prefixes:
            shared = query(replace(self.queries, batched_namespaces=self.batch.namespaces), ())
            if (part := self.batch.part_for(self.queries.namespace, shared, start, end, step)) is not None:
                return part
        return self._split_as_needed(query, prefixes, start, end, step)

    def _prefixes(self) -> list[str]:
        return [prefix for ref in self.windows for prefix in self.names.prefixes_of(ref)]

    def _split_as_needed(
        self, query: Query, prefixes: Sequence[str], start: int, end: int, step: int
    ) -> Iterator[Series]:
        """Run a query. If it is too large for the server, split it, first by pod name prefix and then by time."""
        try:
            yield from self.prometheus.over_range(query(self.queries, prefixes), start, end, step)
        except TooLargeError:
            if half := len(prefixes) // 2:
                parts = [(prefixes[:half], start, end), (prefixes[half:], start, end)]
            elif not prefixes and self._prefixes():
                parts = [(self._prefixes(), start, end)]
            elif start < end:
                middle = start + (end - start) // step // 2 * step
                parts = [(prefixes, start, middle), (prefixes, middle + step, end)]
            else:
                raise
            for part in parts:
                yield from self._split_as_needed(query, *part, step)
