"""Loads a usage trace into a real Prometheus, and compares the operator's targets with numpy on the trace itself.

    python -m benchmarks.accuracy TRACE.npz [--offset SECONDS]

The file holds `cpu` (cores) and `memory` (bytes) as [series, time] at 5-minute steps, with NaN for gaps.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sandbox import Sandbox, cadvisor_series, wait_until
from verticalsizer.client.api_resources import OWNERS, SIZERS
from verticalsizer.kube.quantity import parse_quantity

STEP, SCRAPES, WINDOW, PADDED = 300, 5, 8 * 288, 1.15


def expected(values: NDArray[np.float32], end: int, steps_per_peak: int) -> NDArray[np.float64]:
    """Compute each series' padded 95th percentile with NumPy.

    Peaks are taken over clock hours, so the newest peak covers only part of an hour.
    """
    still_to_come = np.full((len(values), -end // STEP % steps_per_peak), np.nan)
    window = np.hstack([values, still_to_come])[:, -WINDOW:]
    with warnings.catch_warnings(action="ignore"):  # NumPy warns about an hour with no sample, whose peak is NaN.
        peaks = np.nanmax(window.reshape(len(values), -1, steps_per_peak), axis=2)
        return np.array(np.nanpercentile(peaks, 95, axis=1) * PADDED)


def targets(cpu: NDArray[np.float32], memory: NDArray[np.float32], end: int) -> dict[int, dict[str, str]]:
    """Run the operator on the trace in a sandbox, and return the target requests by the index of the series."""
    with Sandbox() as box:
        box.kubectl("apply", "-f", Path(__file__).parents[1] / "crds")
        prometheus = box.start_prometheus()
        times = end - STEP // SCRAPES * np.arange(SCRAPES * cpu.shape[1])[::-1]
        for index, rows in enumerate(zip(cpu, memory, strict=True)):
            name, container = f"job-{index}", {"name": "app", "image": "app", "resources": {"requests": {"cpu": "1m"}}}
            template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
            spec = {"replicas": 0, "selector": {"matchLabels": {"app": name}}, "template": template}
            box.api.create(OWNERS["StatefulSet"].path("default"), {"metadata": {"name": name}, "spec": spec})
            cores, working_set = (np.repeat(row.astype(float), SCRAPES) for row in rows)
            prometheus.write(cadvisor_series("default", f"{name}-0", "app", times, cores, working_set))
        head = {"apiVersion": "verticalsizer.io/v1alpha1", "kind": "VerticalSizer", "metadata": {"name": "all"}}
        box.api.create(SIZERS.path("default"), head | {"spec": {"selector": {}, "mode": "Recommend"}})
        box.spawn("operator", [sys.executable, "-m", "verticalsizer", "run", f"--prometheus-url={prometheus.url}"])
        status = wait_until("status", lambda: box.api.get(SIZERS.path("default", "all")).get("status"), timeout=300)
    return {
        int(workload["name"].removeprefix("job-")): workload["containers"][0]["target"]["requests"]
        for workload in status["workloads"]
        if "target" in workload["containers"][0]
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trace", type=Path)
    parser.add_argument("--offset", type=int, default=0, help="shift the trace's steps against the operator's")
    arguments = parser.parse_args()
    trace = np.load(arguments.trace)
    end = int(time.time()) // STEP * STEP
    found = targets(trace["cpu"], trace["memory"], end - arguments.offset)
    print(f"{len(found)} of {len(trace['cpu'])} series have a target")
    for resource, steps_per_peak in (("cpu", 1), ("memory", 12)):
        ours = np.array([parse_quantity(requests[resource]) / 1000 for requests in found.values()])
        errors = np.abs(ours / expected(trace[resource], end, steps_per_peak)[list(found)] - 1) * 100
        print(f"{resource}: median {np.median(errors):.2f}%, worst {errors.max():.2f}%, {sum(errors > 2)} over 2%")


if __name__ == "__main__":
    main()
