"""Reads one batch of workloads from Prometheus into their tracks."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from verticalsizer.history.failures import TooLargeError
from verticalsizer.history.names import PodNames
from verticalsizer.history.pool import Pool
from verticalsizer.history.prometheus import INSTANT, Prometheus, Series
from verticalsizer.history.queries import RUN_LABEL, Queries
from verticalsizer.history.starts import busiest_moment
from verticalsizer.history.track import RECENT_STEPS, Source, Track
from verticalsizer.model.clock import HOUR
from verticalsizer.model.pod import Ref
from verticalsizer.model.quantity import Resource, round_down, round_up

LONGEST_MATCHER = 1000  # characters, so that a URL that holds it three times passes a proxy that allows 4 KB
MOST_STEPS, FEWEST_STEPS = 2500, 100  # of one query; Prometheus refuses more than 11,000
_POINTS_PER_ANSWER = 100_000  # parsing an answer blocks the whole process
_POINTS_PER_SERIES = 25  # what the labels of a series weigh, which counts where pods come and go
Query = Callable[[Queries, Sequence[str]], str]


@dataclass(frozen=True, slots=True)
class Loader:
    prometheus: Prometheus
    queries: Queries
    names: PodNames
    tracks: Mapping[Ref, Track]
    most_steps: int
    pool: Pool | None

    def load(self, start: int, end: int, now: int, for_a_pass: bool) -> None:
        step = self.queries.step
        self._load(Resource.CPU, Queries.cpu, start, end, step, start)
        # Some servers move a range's times onto multiples of its step, so every range here starts on one.
        first_hour, last_hour, detailed_from = round_up(start, HOUR), round_down(end - step, HOUR), start
        is_hourly = HOUR % step == 0 and not any(track.is_detailed for track in self.tracks.values())
        if is_hourly and last_hour - first_hour >= HOUR:
            self._load(Resource.MEMORY, partial(Queries.memory, over=HOUR), first_hour, last_hour, HOUR, start)
            detailed_from = last_hour + step
        self._load(Resource.MEMORY, Queries.memory, detailed_from, end, step, start)
        is_first = any(track.loaded_until is None for track in self.tracks.values())
        earlier = [(end - (RECENT_STEPS - 1) * step, end, step)] if is_first else []
        for span in (*earlier, (now, now, INSTANT)):
            for track, source, series in self._read(Queries.throttled_share, *span):
                track.add_throttling(source, series, now)
        if for_a_pass or is_first:  # it is never news
            live = list(self._read(Queries.live_memory, now, now, INSTANT))
            for track in self.tracks.values():
                track.forget_live_memory()
            for track, source, series in live:
                track.add_live_memory(source, series)
        for track in self.tracks.values():
            self._measure_starts(track)
            track.loaded_until = end
            track.forget_past_pods(self.names.is_present, start)
            track.forget_past_nodes(self.names.is_node)

    def _load(self, resource: Resource, query: Query, start: int, end: int, step: int, asked_from: int) -> None:
        containers = sum(map(self.names.containers_of, self.tracks))
        pods_per_step = sum(len(track.last_seen) for track in self.tracks.values()) * step // max(end - start, step)
        steps = min(_POINTS_PER_ANSWER // max(containers + _POINTS_PER_SERIES * pods_per_step, 1), self.most_steps)
        span = max(step * steps, round_up(FEWEST_STEPS * self.queries.step, step))
        for first in range(start, end + 1, span):
            for track, source, series in self._read(query, first, min(first + span - step, end), step):
                track.add(resource, source, series, asked_from)

    def _measure_starts(self, track: Track) -> None:
        before, after = self.queries.lookbehind + self.queries.step, 2 * self.queries.lookbehind
        for container, start in track.starts_to_measure().items():
            query = self.queries.raw_cpu(start.pod, container, before + after)
            counters = self.prometheus.at_instant(query, start.time + after)
            track.note_measured(container, busiest_moment(counters, start.time - before))

    def _read(self, query: Query, start: int, end: int, step: int) -> Iterator[tuple[Track, Source, Series]]:
        prefixes = self._prefixes()
        # A regular expression is tried on every pod name in the server, so for most of a namespace it is left out.
        if self.names.is_most(self.tracks) or len("|".join(prefixes)) > LONGEST_MATCHER:
            prefixes = []
        labels = self.queries.labels
        for series in self._answer(query, prefixes, start, end, step):
            pod, container, node, run = (series.labels.get(key, "") for key in (*labels[1:], RUN_LABEL))
            owners = self.names.workloads_of(pod) if len(series.times) else set()
            for ref in owners & self.tracks.keys():
                if len(owners) > 1:
                    self.tracks[ref].note_confusion(min(owners - {ref}), int(series.times[-1]))
                else:
                    # A node that is gone gets no window of its own. Its samples still count for the whole workload.
                    home = self.names.node_of(pod) or node
                    is_per_node = ref.kind == "DaemonSet" and self.names.is_node(home)
                    yield self.tracks[ref], Source(pod, container, home if is_per_node else None, run), series

    def _answer(self, query: Query, prefixes: Sequence[str], start: int, end: int, step: int) -> Iterable[Series]:
        if self.pool and not prefixes:
            shared = query(replace(self.queries, company=self.pool.namespaces), ())
            if (part := self.pool.part_for(self.queries.namespace, shared, start, end, step)) is not None:
                return part
        return self._split_as_needed(query, prefixes, start, end, step)

    def _prefixes(self) -> list[str]:
        return [prefix for ref in self.tracks for prefix in self.names.prefixes_of(ref)]

    def _split_as_needed(
        self, query: Query, prefixes: Sequence[str], start: int, end: int, step: int
    ) -> Iterator[Series]:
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
