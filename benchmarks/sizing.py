"""Replays a usage trace through the product's sizing, with its defaults, as Burstable pods with a memory limit.

    python benchmarks/sizing.py TRACE.npz --strategy Fixed|Adaptive --sizes OUT.npz

The trace holds `cpu` (cores) and `memory` (bytes) as [series, time], with NaN for gaps, and `step_seconds`. The result
holds `cpu`, `memory` and `memory_limit` as [series, hour]: the size in force, decided from earlier hours alone.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from verticalsizer.model.clock import HOUR
from verticalsizer.model.pod import Pod
from verticalsizer.model.quantity import Resource
from verticalsizer.model.sizer import Sizer
from verticalsizer.model.sizes import Side, Slot
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.spec import Strategy
from verticalsizer.model.usage import ContainerUsage, Samples
from verticalsizer.sizing.groups import select
from verticalsizer.sizing.replay import replay

TEMPLATE = {"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"memory": "2Gi"}}  # until there is enough history
ARRAYS = {
    "cpu": Slot("app", Side.REQUEST, Resource.CPU),
    "memory": Slot("app", Side.REQUEST, Resource.MEMORY),
    "memory_limit": Slot("app", Side.LIMIT, Resource.MEMORY),
}


def sizes_for(strategy: str, step: int, cpu: NDArray[np.float32], memory: NDArray[np.float32]) -> NDArray[np.float64]:
    """One series' sizes, as [array, hour]."""
    pod = Pod.parse({"metadata": {"name": "job"}, "spec": {"containers": [{"name": "app", "resources": TEMPLATE}]}})
    sizer = Sizer.parse({"metadata": {"name": "all"}, "spec": {"selector": {}, "strategy": strategy}})
    snapshot, end = Snapshot("trace", (sizer,), (pod,)), len(cpu) * step
    usage = ContainerUsage({Resource.CPU: Samples(end, step, cpu), Resource.MEMORY: Samples(end, step, memory)})
    hours = list(replay(select(snapshot).groups[0], {"app": usage}, snapshot, 0, end // HOUR * HOUR))
    return np.array([[(sizes or pod.sizes)[slot] / 1000 for sizes in hours] for slot in ARRAYS.values()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trace", type=Path)
    parser.add_argument("--strategy", choices=[each.value for each in Strategy], default="Fixed")
    parser.add_argument("--sizes", type=Path, required=True, help="the file to write")
    arguments = parser.parse_args()
    began = time.monotonic()
    with np.load(arguments.trace) as trace, ProcessPoolExecutor() as pool:
        one = partial(sizes_for, arguments.strategy, int(trace["step_seconds"]))
        sizes = np.stack(list(pool.map(one, *(trace[key].astype(np.float32) for key in ("cpu", "memory")))), axis=1)
    np.savez_compressed(arguments.sizes, cpu=sizes[0], memory=sizes[1], memory_limit=sizes[2])
    print(f"{sizes.shape[1]} series over {sizes.shape[2]} hours in {time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main()
