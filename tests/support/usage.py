"""Generated usage, as the history layer hands it to the plan."""

import numpy as np

from verticalsizer.kube.quantity import Resource
from verticalsizer.model.usage import ContainerUsage, Samples

STEP, DAY, MIB = 300, 86400, 2**20


def flat_usage(now, millicores, mib, *, peak=None, days=8, **fields):
    """Steady usage, with one step of `peak`, a pair like the first two."""
    values = np.tile(np.array([[millicores / 1000], [mib * MIB]], np.float32), round(days * DAY / STEP))
    if peak:
        values[:, -20] = peak[0] / 1000, peak[1] * MIB
    end = int(now) // STEP * STEP
    return ContainerUsage({r: Samples(end, STEP, row) for r, row in zip(Resource, values, strict=True)}, **fields)
