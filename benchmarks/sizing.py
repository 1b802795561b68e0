"""Replays a usage trace through the product's sizing, with its defaults.

    python benchmarks/sizing.py TRACE.npz --sizes OUT.npz [--strategy Adaptive] [--qos-class Guaranteed] [--every 5m]

The trace holds `cpu` (cores) and `memory` (bytes) as [series, time], with NaN for gaps, and `step_seconds`. Each
series is a Burstable pod whose template has a memory limit of three times its highest sample, and 64Mi at least. The
result holds `cpu`, `memory` and `memory_limit` as [series, decision]: the size in force, decided from the past alone.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from verticalsizer.api.sizer import Sizer
from verticalsizer.api.spec_enums import Strategy
from verticalsizer.cli.backtest.replay import replay
from verticalsizer.kube.pod import Pod, QosClass
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.sizes import Json, Side, Slot
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.times import DAY, parse_duration
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.samples import Samples
from verticalsizer.model.usage import ContainerUsage

MIB = 2**20
ARRAYS = {
    "cpu": Slot("app", Side.REQUEST, Resource.CPU),
    "memory": Slot("app", Side.REQUEST, Resource.MEMORY),
    "memory_limit": Slot("app", Side.LIMIT, Resource.MEMORY),
}


def template_for(memory: NDArray[np.float32]) -> Pod:
    """Its requests count only until there is enough history."""
    limit = round(max(3 * float(np.nanmax(memory)), 64 * MIB))
    resources = {"requests": {"cpu": "1", "memory": min(limit, 1024 * MIB)}, "limits": {"memory": limit}}
    return Pod.parse({"metadata": {"name": "job"}, "spec": {"containers": [{"name": "app", "resources": resources}]}})


def sizes_for(
    spec: Json, step: int, every: int, cpu: NDArray[np.float32], memory: NDArray[np.float32]
) -> NDArray[np.float64]:
    """One series' sizes, as [array, decision]."""
    pod, sizer = template_for(memory), Sizer.parse({"metadata": {"name": "all"}, "spec": spec})
    pod, end = replace(pod, template=pod.sizes), len(cpu) * step
    usage = ContainerUsage({Resource.CPU: Samples(end, step, cpu), Resource.MEMORY: Samples(end, step, memory)})
    times = range(0, end // every * every, every)
    decisions = list(replay(sizer, Ref("Pod", pod.name), pod, {"app": usage}, Snapshot("trace"), times))
    return np.array([[(sizes or pod.sizes)[slot] / 1000 for sizes in decisions] for slot in ARRAYS.values()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trace", type=Path)
    parser.add_argument("--sizes", type=Path, required=True, help="the file to write")
    parser.add_argument("--strategy", choices=[each.value for each in Strategy], default="Fixed")
    parser.add_argument("--qos-class", choices=[QosClass.GUARANTEED.value, QosClass.BURSTABLE.value])
    parser.add_argument("--every", type=parse_duration, default="1h", help="the time between decisions, such as 5m")
    arguments = parser.parse_args()
    if not arguments.every:
        parser.error("--every must be at least 1s")
    spec = {"selector": {}, "strategy": arguments.strategy}
    spec |= {"qosClass": arguments.qos_class} if arguments.qos_class else {}
    began = time.monotonic()
    with np.load(arguments.trace) as trace, ProcessPoolExecutor() as pool:
        one = partial(sizes_for, spec, int(trace["step_seconds"]), arguments.every)
        sizes = np.stack(list(pool.map(one, *(trace[key].astype(np.float32) for key in ("cpu", "memory")))), axis=1)
    np.savez_compressed(arguments.sizes, cpu=sizes[0], memory=sizes[1], memory_limit=sizes[2])
    days = sizes.shape[2] * arguments.every / DAY
    resizes = np.any(np.diff(sizes) != 0, axis=0).sum(axis=1) / days
    print(f"{sizes.shape[1]} series over {days:g} days in {time.monotonic() - began:.0f} s")
    print(f"resizes a day: {resizes.mean():.2f} on average, and {resizes.max():.2f} at most")


if __name__ == "__main__":
    main()
