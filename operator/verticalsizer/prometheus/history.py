"""Keeps the usage history of one namespace.

Each workload's whole window is loaded once. After that, only the newest samples are read.

A reconcile calls `usage`, which records what it needs and returns what has been loaded so far. `refresh` runs the
queries on another thread, so a reconcile never blocks on a query.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.times import HOUR
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.usage import UsageQuery, WorkloadUsage
from verticalsizer.prometheus.client import Prometheus
from verticalsizer.prometheus.failures import HistoryError, TimedOutError
from verticalsizer.prometheus.label_check import check_labels
from verticalsizer.prometheus.loader import MAX_MATCHER_LENGTH, MAX_STEPS, MIN_STEPS, Loader
from verticalsizer.prometheus.pod_names import PodNames
from verticalsizer.prometheus.queries import Queries
from verticalsizer.prometheus.query_batch import QueryBatch
from verticalsizer.prometheus.usage_window import UsageWindow
from verticalsizer.reasons import Cause, Reason

_REREAD_STEPS = 3  # This many of the latest steps are read again, to pick up samples that arrived late.
_PODS_TO_LOOK_FOR = 3


@dataclass(frozen=True)
class _Wanted:
    """The history that the latest reconcile asked for."""

    snapshot: Snapshot
    lookbacks: Mapping[Ref, int]
    detailed: Collection[Ref]  # The workloads that need every memory sample, not only each hour's peak.

    @cached_property
    def names(self) -> PodNames:
        """Only a read needs these, and most reconciles are followed by none."""
        return PodNames(self.snapshot)

    @property
    def some_pods(self) -> dict[str, list[str]]:
        """A few running pods and their containers, for `check_labels`."""
        running = (pod for pod in self.snapshot.pods if pod.phase == "Running")
        return {pod.name: list(pod.images) for pod in islice(running, _PODS_TO_LOOK_FOR)}

    def is_met(self, ref: Ref, window: UsageWindow) -> bool:
        """Whether this window has been loaded, and is long and detailed enough for the workload."""
        return (
            bool(window.loaded_until)
            and window.lookback >= self.lookbacks[ref]
            and window.is_detailed >= (ref in self.detailed)
        )


class History:
    """The usage windows of the workloads in one namespace."""

    def __init__(self, prometheus: Prometheus, namespace: str, step: int, interval: int) -> None:
        settings = prometheus.settings
        self._prometheus, self._interval = prometheus, interval
        self._queries = Queries(namespace, step, settings.labels, settings.matchers)
        self._wanted: _Wanted | None = None
        self._windows: dict[Ref, UsageWindow] = {}
        self._usage: Mapping[Ref, tuple[UsageWindow, WorkloadUsage]] = {}
        self._lacking_history: frozenset[Ref] = frozenset()
        # For each workload with too little history: since when that has been so, and the time of its next reload.
        self._reloads: dict[Ref, tuple[float, float]] = {}
        self._asked_at, self._max_steps = float("-inf"), MAX_STEPS
        self.failure: Cause | None = None  # Why the last refresh failed, if it did.
        self.read_until = 0  # The last step that a periodic refresh has read.

    @property
    def containers(self) -> int:
        """The number of containers in the namespace at the latest reconcile, not counting plain init containers."""
        return sum(len(pod.long_running) for pod in self._wanted.snapshot.pods) if self._wanted else 0

    def usage(self, snapshot: Snapshot, query: UsageQuery) -> dict[Ref, WorkloadUsage]:
        """Record what a reconcile needs, and return the usage that has been loaded so far.

        A workload whose history is not there yet is marked as loading. The next `refresh` reads it.
        """
        self._wanted = wanted = _Wanted(snapshot, query.lookbacks, query.every_sample)
        known = self._usage
        return {
            ref: known[ref][1] if ref in known and wanted.is_met(ref, known[ref][0]) else WorkloadUsage(loading=True)
            for ref in query.lookbacks
        }

    def reload_later(self, short: Iterable[Ref]) -> None:
        """Have the whole window of these workloads loaded again, because they have too little history.

        The history may yet be restored or backfilled, so we keep looking, at growing intervals of up to an hour.
        """
        self._lacking_history = frozenset(short)

    def refresh(self, now: float, *, before_reconcile: bool = True, batch: QueryBatch | None = None) -> set[Ref]:
        """Read new samples from Prometheus, and return the workloads whose samples call for a reconcile.

        Windows that are already loaded are updated at most once an interval. New workloads are loaded at once, unless
        the last refresh failed. `before_reconcile` says that a reconcile will follow in any case. `batch` lets this
        namespace share its queries with others.
        """
        shared = batch.moment(now) if batch else None
        now, batch = (shared, batch) if shared and shared > self._asked_at else (now, None)
        is_due = not 0 <= now - self._asked_at < 0.9 * self._interval
        if not self._wanted or (self.failure and not is_due):
            return set()

        self._asked_at = now if is_due else self._asked_at
        before = {ref: window for ref, (window, _) in self._usage.items()}
        try:
            self._refresh(self._wanted, is_due, before_reconcile, int(now), batch)
            self.failure = None
        except HistoryError as error:
            self.failure = error.cause
            # Use shorter ranges from now on. Otherwise a window that takes too long to query would never be read.
            if isinstance(error, TimedOutError):
                self._max_steps = max(self._max_steps // 4, MIN_STEPS)
        except Exception:
            self.failure = Cause(Reason.INTERNAL_ERROR, "Reading the history failed", "See the operator's log.")
            raise
        return {ref for ref, window in self._windows.items() if window.needs_reconcile or window is not before.get(ref)}

    def _refresh(
        self, wanted: _Wanted, is_due: bool, before_reconcile: bool, now: int, batch: QueryBatch | None
    ) -> None:
        step, lookbehind = self._queries.step, self._queries.lookbehind
        end = now // step * step
        reloading = self._due_for_reload(now) if is_due else set()
        self._windows = {
            ref: window
            if (window := self._windows.get(ref)) and wanted.is_met(ref, window) and ref not in reloading
            else UsageWindow(lookback, step, end, 2 * lookbehind, is_detailed=ref in wanted.detailed)
            for ref, lookback in wanted.lookbacks.items()
        }

        # Group the workloads by the first step that they need, so that each group can share its queries.
        by_start: dict[int, list[Ref]] = defaultdict(list)
        for ref, window in self._windows.items():
            if is_due or window.loaded_until is None:
                window.advance(end)
                resume_at = window.loaded_until - (_REREAD_STEPS - 1) * step if window.loaded_until else 0
                by_start[min(max(window.start, resume_at), end)].append(ref)

        usage = {ref: each for ref, each in self._usage.items() if ref in self._windows}
        for start, refs in by_start.items():
            for group in _batches(refs, wanted.names):
                windows = {ref: self._windows[ref] for ref in group}
                shared = batch if all(window.loaded_until for window in windows.values()) else None
                loader = Loader(self._prometheus, self._queries, wanted.names, windows, self._max_steps, shared)
                loader.load(start, end, now, before_reconcile)
                usage |= {ref: (window, window.usage(now - lookbehind)) for ref, window in windows.items()}

        # If there are no series at all, the server may use other label names than we do.
        if wanted.some_pods and by_start and not any(each.containers for _, each in usage.values()):
            containers = [name for names in wanted.some_pods.values() for name in names]
            check_labels(self._prometheus, self._queries.namespace, list(wanted.some_pods), containers, now)
        self._usage, self.read_until = usage, end if is_due else self.read_until

    def _due_for_reload(self, now: float) -> set[Ref]:
        """Return the workloads whose whole window should be loaded again now, and schedule their next reload."""
        self._reloads = {ref: self._reloads.get(ref, (now, now)) for ref in self._lacking_history}
        due = {ref: since for ref, (since, time) in self._reloads.items() if now >= time}
        self._reloads |= {ref: (since, now + min((now - since) / 2, HOUR)) for ref, since in due.items()}
        return set(due)


def _batches(refs: Sequence[Ref], names: PodNames) -> Iterator[list[Ref]]:
    """Split workloads into groups whose pod name matcher is short enough for one query.

    Workloads that make up most of the namespace stay in one group, because their query has no such matcher.
    """
    if names.cover_most_containers(refs):
        yield list(refs)
        return
    group: list[Ref] = []
    length = 0
    for ref in refs:
        added = sum(len(prefix) + 3 for prefix in names.prefixes_of(ref))  # A `|` takes three characters in a URL.
        if group and length + added > MAX_MATCHER_LENGTH:
            yield group
            group, length = [], 0
        group.append(ref)
        length += added
    yield group
