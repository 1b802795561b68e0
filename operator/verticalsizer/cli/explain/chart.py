"""Draws usage over time as a terminal chart, in block characters."""

from collections.abc import Iterator

import numpy as np

from verticalsizer.kube.quantity import Resource, format_quantity, round_up
from verticalsizer.kube.times import format_duration
from verticalsizer.model.samples import Samples

_BLOCKS = " ▁▂▃▄▅▆▇█"
_HEIGHT, _WIDTH = 8, 56


def chart(samples: Samples, resource: Resource, request: int | None) -> Iterator[str]:
    """Yield the chart's lines. Each column shows the highest sample in its period. A dashed line marks the request."""
    values = samples.values[np.argmax(~np.isnan(samples.values)) :] * 1000
    columns = np.nan_to_num([np.fmax.reduce(part) for part in np.array_split(values, min(_WIDTH, len(values)))])
    top = round_up(max(round(float(columns.max())), request or 0, 1), resource.unit)
    marked = min(request * _HEIGHT // top, _HEIGHT - 1) if request else None
    for row in reversed(range(_HEIGHT)):
        eighths = np.clip(np.round((columns / top * _HEIGHT - row) * 8), 0, 8).astype(int)
        line = "".join("╌" if row == marked else _BLOCKS[each] for each in eighths)
        label = {_HEIGHT - 1: format_quantity(resource, top), 0: "0"}.get(row, "")
        yield f"{label:>8} │{line}" + (f" request {format_quantity(resource, request or 0)}" if row == marked else "")
    since = f"{format_duration(len(values) * samples.step)} ago"
    yield f"{'':>8}  {since}{'now':>{max(len(columns) - len(since), 4)}}"
