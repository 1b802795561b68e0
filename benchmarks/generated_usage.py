"""Generates a workload's usage from its name, and the container resources that suit that usage."""

import time
import zlib
from collections.abc import Iterable, Iterator

import numpy as np

from sandbox import Prometheus, Series, cadvisor_series
from sandbox.api import Json

DAY, _MIB = 86400, 2**20


def _usual(workload: str) -> tuple[int, int]:
    """Return a workload's typical usage, in millicores and MiB."""
    seed = zlib.crc32(workload.encode())
    return 50 + seed % 450, 100 + seed % 900


def resources_for(workload: str, cpu_share: float = 1) -> Json:
    """Return resources that are within the dead band of a default sizer's target. `cpu_share` scales the CPU."""
    millicores, mib = _usual(workload)
    return {
        "requests": {"cpu": f"{round(1.52 * millicores * cpu_share)}m", "memory": f"{round(1.21 * mib)}Mi"},
        "limits": {"memory": f"{round(2.2 * mib)}Mi"},
    }


def record_scrapes(prometheus: Prometheus, pods: Iterable[Json], back: int, ahead: int, every: int = 60) -> None:
    """Write these pods' history, from `back` seconds ago until `ahead` seconds from now, so that it stays fresh.

    On every read, Prometheus walks through the samples of a series' last write. So the last sample is written
    separately, as a real scrape would be.
    """
    series = [each for pod in pods for each in _history(pod, back, ahead, every)]
    for part in (slice(-1), slice(-1, None)):
        prometheus.write(Series(labels, times[part], values[part]) for labels, times, values in series)


def _history(pod: Json, back: int, ahead: int, every: int) -> Iterator[Series]:
    """Generate a daily wave with noise. The pod's label `app` names its workload."""
    metadata, now = pod["metadata"], int(time.time()) // every * every
    millicores, mib = _usual(metadata["labels"]["app"])
    times = np.arange(now - back, now + ahead, every)
    noise = np.random.default_rng(zlib.crc32(metadata["name"].encode())).standard_normal((2, len(times)))
    cores = millicores / 1000 * (1 + 0.3 * np.sin(2 * np.pi * times / DAY + mib)) * (1 + 0.05 * noise[0])
    memory = np.round(mib * _MIB * (1 + 0.02 * noise[1]) / 4096) * 4096
    cpu, working_set = cadvisor_series(metadata["namespace"], metadata["name"], "app", times, cores, memory)
    yield from (cpu, working_set)
    recent = times > now - 7200  # Only the recent samples of the extra series are ever read.
    extra = {"container_memory_usage_bytes": memory}
    # cAdvisor reports these only for a container with a CPU limit.
    if "cpu" in pod["spec"]["containers"][0]["resources"]["limits"]:
        extra |= {
            "container_cpu_cfs_periods_total": times * 10.0,
            "container_cpu_cfs_throttled_periods_total": times * 0.0,
        }
    for name, values in extra.items():
        yield Series(working_set.labels | {"__name__": name}, times[recent], values[recent])
