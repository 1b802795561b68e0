"""Lets small namespaces share the queries for their newest samples.

That saves work on the server, because a quarter of the cost of such a query is fixed.
"""

import threading
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence

from verticalsizer.prometheus.client import Prometheus, Series
from verticalsizer.prometheus.failures import HistoryError

_MAX_NAMESPACES, _MAX_CONTAINERS = 12, 450
_LIFETIME = 10  # Seconds from a batch's first use until it is too old to share.


def batch_namespaces(containers: Mapping[str, int], needs: Mapping[str, Hashable]) -> Iterator[list[str]]:
    """Return groups of namespaces that can share their queries, because they have equal `needs`.

    `containers` is the number of containers in each namespace. A large namespace is not put in any group, so that it
    does not delay others.
    """
    alike: dict[Hashable, list[list[str]]] = defaultdict(lambda: [[]])
    for name, count in containers.items():
        if 2 * count <= _MAX_CONTAINERS:
            last = (groups := alike[needs[name]])[-1]
            if len(last) == _MAX_NAMESPACES or count + sum(containers[each] for each in last) > _MAX_CONTAINERS:
                groups.append([])
            groups[-1].append(name)
    return (group for groups in alike.values() for group in groups if len(group) > 1)


class QueryBatch:
    """The shared queries of a group of namespaces, for one refresh of their history.

    The first namespace to ask for a query sends it, and the others take their part of its result.
    """

    def __init__(self, prometheus: Prometheus, namespaces: Sequence[str]) -> None:
        self._prometheus, self.namespaces, self._lock = prometheus, namespaces, threading.Lock()
        self._answers: dict[tuple[str, int, int, int], list[Series]] = {}
        self._moment: float | None = None
        self._has_failed = False

    def moment(self, now: float) -> float | None:
        """Return the time that every namespace in the batch queries for, or None if the caller is too late to share."""
        self._moment = now if self._moment is None else self._moment
        return self._moment if now - self._moment < _LIFETIME else None

    def part_for(self, namespace: str, query: str, start: int, end: int, step: int) -> list[Series] | None:
        """Return this namespace's series from a shared query, or None if it has no result because a query failed.

        After a failure each namespace sends its own queries, so that a problem with one does not affect the others.
        """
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
