"""Generated usage history, in the shape that cAdvisor reports."""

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
    """One container's CPU counter and working set.

    `cores[i]` is the rate since the previous sample. NaN means no sample. Extra labels override the generated
    ones, so another `id` and `name` make a restarted container.
    """
    pod_uid = uuid.uuid5(uuid.NAMESPACE_URL, f"{namespace}/{pod}")
    container_id = hashlib.sha256(f"{pod_uid}/{container}".encode()).hexdigest()
    labels = {"namespace": namespace, "pod": pod, "container": container, "image": IMAGE, "name": container_id}
    labels |= {"id": f"/kubepods/burstable/pod{pod_uid}/{container_id}", **extra_labels}

    seconds, rates, memory = np.broadcast_arrays(np.asarray(times, dtype=float), cores, memory_bytes)
    has_cpu, has_memory = ~np.isnan(rates), ~np.isnan(memory)
    cpu_times = seconds[has_cpu]
    # The counter starts one step early, so that a later call, which reads as a counter reset, loses no usage.
    step = seconds[1] - seconds[0] if len(seconds) > 1 else 0
    counter = np.cumsum(rates[has_cpu] * np.diff(cpu_times, prepend=cpu_times[:1] - step))
    return [
        Series({"__name__": "container_cpu_usage_seconds_total", "cpu": "total", **labels}, cpu_times, counter),
        Series({"__name__": "container_memory_working_set_bytes", **labels}, seconds[has_memory], memory[has_memory]),
    ]
