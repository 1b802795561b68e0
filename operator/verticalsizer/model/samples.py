"""One resource's usage over time, as a NumPy array."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Samples:
    """The usage of the busiest replica at each step, in cores or bytes. It is NaN where no replica ran."""

    end: int  # The time of the last value.
    step: int
    values: NDArray[np.float32]

    @property
    def times(self) -> NDArray[np.int64]:
        return self.end - self.step * np.arange(len(self.values) - 1, -1, -1, dtype=np.int64)

    def present(self, window: int | None = None) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Return the times and values of the steps that have a sample, within the last `window` seconds."""
        values = self.values if window is None else self.values[window // -self.step :]
        positions = np.flatnonzero(~np.isnan(values))
        first_time = self.end - self.step * (len(values) - 1)
        return first_time + self.step * positions, values[positions].astype(np.float64)
