"""One namespace's history: each workload's window is loaded once, and after that only its tail."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from verticalsizer.history import queries
from verticalsizer.history.names import PodNames
from verticalsizer.history.prometheus import HistoryError, Prometheus
from verticalsizer.history.track import Track
from verticalsizer.model.clock import HOUR
from verticalsizer.model.pod import Ref
from verticalsizer.model.quantity import Resource
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.usage import ContainerUsage, WorkloadUsage

_TAIL_STEPS = 3  # read again, for samples that arrive late
_LONGEST_MATCHER = 2000  # characters, so that a URL passes a proxy that allows 4 KB
_MOST_STEPS, _FEWEST_STEPS = 10_000, 100  # of one query; Prometheus refuses more than 11,000
_POINTS_PER_ANSWER = 100_000  # parsing an answer blocks the whole process

Latest = dict[tuple[Ref, str], float]


class History:
    def __init__(self, prometheus: Prometheus, step: int, interval: int) -> None:
        self._prometheus, self._step, self._interval = prometheus, step, interval
        self._tracks: dict[Ref, Track] = {}
        self._throttled: Latest = {}
        self._live_memory: Latest = {}
        self._reloads: dict[Ref, tuple[float, float]] = {}  # since when it falls short, and its next reload
        self._asked_at = float("-inf")
        self._error: HistoryError | None = None

    def usage(self, snapshot: Snapshot, lookbacks: Mapping[Ref, int], now: float) -> dict[Ref, WorkloadUsage]:
        """Prometheus is asked once an interval, however often events wake the namespace, and for new workloads."""
        end = int(now) // self._step * self._step
        self._tracks = {
            ref: track
            if (track := self._tracks.get(ref)) and track.lookback >= lookback
            else Track(lookback, self._step, end)
            for ref, lookback in lookbacks.items()
        }
        due = not 0 <= now - self._asked_at < 0.9 * self._interval
        if self._error and not due:
            raise HistoryError(*self._error.cause)
        if wanted := [ref for ref, track in self._tracks.items() if due or track.loaded_until is None]:
            self._asked_at = now if due else self._asked_at
            try:
                self._refresh(snapshot, wanted, end, now)
                self._error = None
            except HistoryError as error:
                self._error = HistoryError(*error.cause)
                raise
        return {ref: self._usage_of(ref, track) for ref, track in self._tracks.items()}

    def reload_later(self, short: Iterable[Ref], now: float) -> None:
        """These have too little history. It may yet be restored or backfilled, so we look again, ever less often."""
        self._reloads = {ref: self._reloads.get(ref, (now, now)) for ref in short}

    def _refresh(self, snapshot: Snapshot, wanted: Sequence[Ref], end: int, now: float) -> None:
        names = PodNames(snapshot)
        by_start: dict[int, list[Ref]] = defaultdict(list)
        for ref in wanted:
            track = self._tracks[ref]
            track.advance(end)
            if ref in self._reloads and now >= self._reloads[ref][1]:
                since = self._reloads[ref][0]
                self._reloads[ref], track.loaded_until = (since, now + min((now - since) / 2, HOUR)), None
            tail = track.loaded_until - (_TAIL_STEPS - 1) * self._step if track.loaded_until else 0
            by_start[min(max(track.start, tail), end)].append(ref)
        for start, refs in by_start.items():
            for batch in _batches(refs, names):
                self._load(snapshot, names, batch, start, end)
        self._throttled = self._latest(queries.throttled_share(snapshot.namespace, self._step), names)
        self._live_memory = self._latest(queries.live_memory(snapshot.namespace, self._step), names)

    def _load(self, snapshot: Snapshot, names: PodNames, batch: Sequence[Ref], start: int, end: int) -> None:
        tracks = {ref: self._tracks[ref] for ref in batch}
        prefixes = [prefix for ref in batch for prefix in names.prefixes_of(ref)]
        if len("|".join(prefixes)) > _LONGEST_MATCHER:
            prefixes = []  # one workload with that many unlike names: ask for the whole namespace
        containers = sum(len(pod.long_running) for pod in snapshot.pods if snapshot.workload_of(pod) in tracks)
        span = self._step * max(_FEWEST_STEPS, min(_POINTS_PER_ANSWER // max(containers, 1), _MOST_STEPS))
        for resource in Resource:
            query = queries.usage(resource, snapshot.namespace, prefixes, self._step)
            for first in range(start, end + 1, span):
                for series in self._prometheus.over_range(
                    query, first, min(first + span - self._step, end), self._step
                ):
                    owners = names.workloads_of(series.pod) if len(series.times) else set()
                    for ref in owners & tracks.keys():
                        if len(owners) == 1:
                            tracks[ref].add(resource, series)
                        else:
                            tracks[ref].note_confusion(min(owners - {ref}), int(series.times[-1]))
        present = {pod.name for pod in snapshot.pods}
        for track in tracks.values():
            track.loaded_until = end
            track.last_seen = {pod: time for pod, time in track.last_seen.items() if pod in present}

    def _latest(self, query: str, names: PodNames) -> Latest:
        latest: Latest = {}
        for series in self._prometheus.at_instant(query):
            for ref in names.workloads_of(series.pod):
                key = (ref, series.container)
                latest[key] = float(series.values.max(initial=latest.get(key, 0.0)))
        return latest

    def _usage_of(self, ref: Ref, track: Track) -> WorkloadUsage:
        containers = {
            name: ContainerUsage(
                samples, self._throttled.get((ref, name), 0.0), self._live_memory.get((ref, name), 0.0)
            )
            for name, samples in track.samples().items()
        }
        return WorkloadUsage(containers, track.last_seen, track.confused_with)


def _batches(refs: Sequence[Ref], names: PodNames) -> Iterator[list[Ref]]:
    batch: list[Ref] = []
    length = 0
    for ref in refs:
        added = sum(len(prefix) + 3 for prefix in names.prefixes_of(ref))  # `|` is three characters in a URL
        if batch and length + added > _LONGEST_MATCHER:
            yield batch
            batch, length = [], 0
        batch.append(ref)
        length += added
    yield batch
