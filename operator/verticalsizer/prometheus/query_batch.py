"""Lets small namespaces share the queries for their tails, since a quarter of such a query's cost is fixed."""

import threading
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence

from verticalsizer.prometheus.client import Prometheus, Series
from verticalsizer.prometheus.failures import HistoryError

_MOST_NAMESPACES, _MOST_CONTAINERS = 12, 450
_LIFETIME = 10  # seconds


def batch_namespaces(containers: Mapping[str, int], needs: Mapping[str, Hashable]) -> Iterator[list[str]]:
    """Of namespaces that need the same queries. A large one stays alone, so that it delays no other."""
    alike: dict[Hashable, list[list[str]]] = defaultdict(lambda: [[]])
    for name, count in containers.items():
        if 2 * count <= _MOST_CONTAINERS:
            last = (groups := alike[needs[name]])[-1]
            if len(last) == _MOST_NAMESPACES or count + sum(containers[each] for each in last) > _MOST_CONTAINERS:
                groups.append([])
            groups[-1].append(name)
    return (group for groups in alike.values() for group in groups if len(group) > 1)


class QueryBatch:
    """For one reading. The first to ask sends each query, and the others take their part of its answer."""

    def __init__(self, prometheus: Prometheus, namespaces: Sequence[str]) -> None:
        self._prometheus, self.namespaces, self._lock = prometheus, namespaces, threading.Lock()
        self._answers: dict[tuple[str, int, int, int], list[Series]] = {}
        self._moment: float | None = None
        self._has_failed = False

    def moment(self, now: float) -> float | None:
        """The time that all of them ask about, or None for one that comes too late."""
        self._moment = now if self._moment is None else self._moment
        return self._moment if now - self._moment < _LIFETIME else None

    def part_for(self, namespace: str, query: str, start: int, end: int, step: int) -> list[Series] | None:
        """None after a failure. Each then asks alone, so that one's trouble is not another's."""
        key, label = (query, start, end, step), self._prometheus.settings.labels.namespace
        with self._lock:
            if key not in self._answers and not self._has_failed:
                try:
                    self._answers[key] = self._prometheus.over_range(*key)
                except HistoryError:
                    self._has_failed = True
        if key not in self._answers:
            return None
        return [series for series in self._answers[key] if series.labels.get(label) == namespace]
