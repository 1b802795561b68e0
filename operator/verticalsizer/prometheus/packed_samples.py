"""Holds a container's samples in little memory between two reads. They are most of what the operator keeps."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.times import HOUR
from verticalsizer.model.samples import Samples

_DETAILED_FOR = 2 * HOUR  # The guards look at single memory samples only this far back.
_Values = NDArray[np.float32]


def as_hourly_peaks(memory: Samples) -> _Values:
    """Keep only the peak of each older hour, in that hour's last step. A first read of the history gives the same."""
    values, step = memory.values.copy(), memory.step
    if HOUR % step == 0:
        per_hour, last_hour_end = HOUR // step, (memory.end - _DETAILED_FOR) // HOUR * HOUR
        older = values[: max(len(values) - (memory.end - last_hour_end) // step, 0)]
        hours = older[len(older) % per_hour :].reshape(-1, per_hour)
        hours[:, -1] = np.fmax.reduce(hours, axis=1)
        hours[:, :-1] = np.nan
    return values


class PackedSamples(Mapping[Resource, Samples]):
    """If most steps of a resource have no sample, as with hourly peaks or a CronJob, only the others are stored."""

    __slots__ = ("_end", "_length", "_packed", "_step")

    def __init__(self, end: int, step: int, length: int, values: Mapping[Resource, _Values]) -> None:
        self._end, self._step, self._length = end, step, length
        self._packed: dict[Resource, tuple[_Values, NDArray[np.int32] | None]] = {}
        for resource, own in values.items():
            positions = np.flatnonzero(~np.isnan(own)).astype(np.int32)
            self._packed[resource] = (own[positions], positions) if 2 * len(positions) < length else (own, None)

    def __getitem__(self, resource: Resource) -> Samples:
        values, positions = self._packed[resource]
        if positions is not None:
            values, present = np.full(self._length, np.nan, np.float32), values
            values[positions] = present
        return Samples(self._end, self._step, values)

    def __contains__(self, resource: object) -> bool:
        return resource in self._packed

    def __iter__(self) -> Iterator[Resource]:
        return iter(self._packed)

    def __len__(self) -> int:
        return len(self._packed)
