"""The rolling window of one workload."""

import numpy as np
from numpy.typing import NDArray

from verticalsizer.history.prometheus import Series
from verticalsizer.model.pod import Ref
from verticalsizer.model.quantity import Resource
from verticalsizer.model.usage import Samples


class Track:
    def __init__(self, lookback: int, step: int, end: int) -> None:
        self.lookback, self.step, self.end = lookback, step, end
        self.loaded_until: int | None = None
        self.last_seen: dict[str, int] = {}
        self._confusion: tuple[int, Ref] | None = None
        self._length = -(-lookback // step)
        self._values: dict[str, dict[Resource, NDArray[np.float32]]] = {}

    @property
    def start(self) -> int:
        return self.end - (self._length - 1) * self.step

    @property
    def confused_with(self) -> Ref | None:
        return self._confusion[1] if self._confusion and self._confusion[0] >= self.start else None

    def advance(self, end: int) -> None:
        shift = min((end - self.end) // self.step, self._length)
        if shift <= 0:
            return
        self.end = end
        for container, by_resource in list(self._values.items()):
            for values in by_resource.values():
                values[: self._length - shift] = values[shift:]
                values[self._length - shift :] = np.nan
            if all(np.isnan(values).all() for values in by_resource.values()):
                del self._values[container]

    def add(self, resource: Resource, series: Series) -> None:
        """The busiest replica counts, so reading a step twice does no harm."""
        by_resource = self._values.setdefault(series.container, {})
        if resource not in by_resource:
            by_resource[resource] = np.full(self._length, np.nan, np.float32)
        inside = (series.times >= self.start) & (series.times <= self.end)
        index = (series.times[inside] - self.start) // self.step
        by_resource[resource][index] = np.fmax(by_resource[resource][index], series.values[inside])
        self.last_seen[series.pod] = max(self.last_seen.get(series.pod, 0), int(series.times[-1]))

    def note_confusion(self, other: Ref, time: int) -> None:
        self._confusion = max(self._confusion or (time, other), (time, other))

    def samples(self) -> dict[str, dict[Resource, Samples]]:
        return {
            container: {resource: Samples(self.end, self.step, values) for resource, values in by_resource.items()}
            for container, by_resource in self._values.items()
        }
