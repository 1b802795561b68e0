"""Generates usage in the form in which the planner receives it from Prometheus."""

import numpy as np

from verticalsizer.kube.quantity import Resource
from verticalsizer.model.samples import Samples
from verticalsizer.model.usage import ContainerUsage

STEP, DAY, MIB = 300, 86400, 2**20


def flat_usage(now, millicores, mib, *, peak=None, days=8, **fields):
    """Return steady usage. `peak` is a pair of millicores and MiB that is reached for a single step."""
    values = np.tile(np.array([[millicores / 1000], [mib * MIB]], np.float32), round(days * DAY / STEP))
    if peak:
        values[:, -20] = peak[0] / 1000, peak[1] * MIB
    end = int(now) // STEP * STEP
    return ContainerUsage({r: Samples(end, STEP, row) for r, row in zip(Resource, values, strict=True)}, **fields)
