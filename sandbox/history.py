"""Turns generated usage into the series that cAdvisor would report."""

import hashlib
import uuid

import numpy as np
from numpy.typing import ArrayLike

from sandbox.image import IMAGE
from sandbox.remote_write import Series


def cadvisor_series(
    namespace: str,
    pod: str,
    container: str,
    times: ArrayLike,
    cores: ArrayLike,
    memory_bytes: ArrayLike,
    **extra_labels: str,
) -> list[Series]:
    """Return one container's CPU counter and memory working set series.

    `cores[i]` is the CPU rate since the previous sample. NaN means that there is no sample. Extra labels override the
    generated ones, so a different `id` and `name` simulate a restarted container.
    """
    pod_uid = uuid.uuid5(uuid.NAMESPACE_URL, f"{namespace}/{pod}")
    container_id = hashlib.sha256(f"{pod_uid}/{container}".encode()).hexdigest()
    labels = {"namespace": namespace, "pod": pod, "container": container, "image": IMAGE, "name": container_id}
    labels |= {"id": f"/kubepods/burstable/pod{pod_uid}/{container_id}", **extra_labels}

    seconds, rates, memory = np.broadcast_arrays(np.asarray(times, dtype=float), cores, memory_bytes)
    has_cpu, has_memory = ~np.isnan(rates), ~np.isnan(memory)
    cpu_times = seconds[has_cpu]
    # The counter starts one step early. A later call for the same container looks like a counter reset, and would
    # otherwise lose its first step of usage.
    step = seconds[1] - seconds[0] if len(seconds) > 1 else 0
    counter = np.cumsum(rates[has_cpu] * np.diff(cpu_times, prepend=cpu_times[:1] - step))
    return [
        Series({"__name__": "container_cpu_usage_seconds_total", "cpu": "total", **labels}, cpu_times, counter),
        Series({"__name__": "container_memory_working_set_bytes", **labels}, seconds[has_memory], memory[has_memory]),
    ]
