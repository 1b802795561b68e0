"""Generates usage for the demo's workloads: a daily wave with noise."""

import time
from collections.abc import Iterator

import numpy as np

from sandbox import Series, cadvisor_series

DAY = 86400
MEANS = {"web": (0.25, 300), "database": (0.4, 900), "reports": (0.6, 350)}  # In cores and MiB.


def generated_usage(namespace: str, apps_by_pod: dict[str, str]) -> Iterator[Series]:
    # The samples run a day into the future, so that the history stays fresh while the demo is up.
    times = np.arange(int(time.time()) - 8 * DAY, time.time() + DAY, 60)
    wave, rng = np.sin(2 * np.pi * times / DAY), np.random.default_rng(1)
    for pod, app in apps_by_pod.items():
        cores, mib = MEANS[app]
        cpu = cores * (1 + 0.2 * wave) * rng.normal(1, 0.03, len(times))
        memory = mib * 2**20 * (1 + 0.05 * wave) * rng.normal(1, 0.01, len(times))
        yield from cadvisor_series(namespace, pod, "app", times, cpu, memory)
