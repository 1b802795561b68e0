"""Measures the operator's memory for DaemonSets on nodes that come and go, beside the same on nodes that stay.

python -m benchmarks.turnover [--nodes 100] [--lifetime 6h]
"""

import argparse
import itertools
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.meters import resident_mib
from sandbox import IMAGE, Sandbox, Series, cadvisor_series, wait_until
from sandbox.api import Json
from verticalsizer.client.api_resources import OWNERS, PODS, SIZERS
from verticalsizer.kube.times import DAY, parse_duration

_DAEMON_SETS, _WINDOW, _SCRAPE = 8, 8 * DAY, 120


def _daemon_set(name: str) -> Json:
    container = {"name": "app", "image": IMAGE, "resources": {"requests": {"cpu": "115m", "memory": "115Mi"}}}
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
    return {"metadata": {"name": name}, "spec": {"selector": {"matchLabels": {"app": name}}, "template": template}}


def _history(namespace: str, pods: list[Json], lifetime: int) -> Iterator[Series]:
    """Generate the history of each current pod and its predecessors, each of which ran on a node that is gone."""
    now, suffixes = int(time.time()), map("".join, itertools.product("bcdfghjklmnpqrstvwxz", repeat=5))
    for pod in pods:
        app, node = pod["metadata"]["labels"]["app"], pod["spec"]["nodeName"]
        for age, end in enumerate(range(now, now - _WINDOW, -lifetime)):
            name, home = (f"{app}-{next(suffixes)}", f"{node}-{age}") if age else (pod["metadata"]["name"], node)
            times = np.arange(end - lifetime, end + (0 if age else 3600), _SCRAPE)
            yield from cadvisor_series(namespace, name, "app", times, 0.1, 100.0 * 2**20, node=home)


def measure(box: Sandbox, namespace: str, nodes: int, lifetime: int) -> str:
    """Size DaemonSets whose nodes last `lifetime` seconds, and return the operator's memory use as text."""

    def running() -> list[Json] | None:
        pods = box.api.get(PODS.path(namespace))["items"]
        return pods if [pod["status"]["phase"] for pod in pods] == ["Running"] * nodes * _DAEMON_SETS else None

    def is_sized() -> bool:
        conditions = box.api.get(SIZERS.path(namespace, "all")).get("status", {}).get("conditions", ())
        return any((each["type"], each["status"]) == ("Sized", "True") for each in conditions)

    box.api.create("/api/v1/namespaces", {"metadata": {"name": namespace}})
    for index in range(_DAEMON_SETS):
        box.api.create(OWNERS["DaemonSet"].path(namespace), _daemon_set(f"agent{index}"))
    prometheus = box.start_prometheus()
    prometheus.write(_history(namespace, wait_until("the pods", running, 600), lifetime))
    head = {"apiVersion": "verticalsizer.io/v1alpha1", "kind": "VerticalSizer", "metadata": {"name": "all"}}
    box.api.create(SIZERS.path(namespace), head | {"spec": {"selector": {}}})
    flags = [f"--prometheus-url={prometheus.url}", f"--watch-namespaces={namespace}", "--interval=5s"]
    operator = box.spawn("operator", [sys.executable, "-m", "verticalsizer", "run", *flags])
    wait_until("the DaemonSets to be sized", is_sized, 900)
    time.sleep(20)  # Allow a few more reconciles.
    figures = f"{resident_mib(operator, peak=False):.0f} MiB, and {resident_mib(operator, peak=True):.0f} at the peak"
    operator.stop()
    prometheus.stop()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, default=100)
    parser.add_argument("--lifetime", type=parse_duration, default="6h")
    arguments = parser.parse_args()
    with Sandbox() as box:
        box.kubectl("apply", "-f", Path(__file__).parents[1] / "crds")
        for index in range(arguments.nodes):
            box.add_simulated_node(f"node-{index}")
        print("Nodes that stay:", measure(box, "steady", arguments.nodes, _WINDOW), flush=True)
        print("Nodes that come and go:", measure(box, "turnover", arguments.nodes, arguments.lifetime))


if __name__ == "__main__":
    main()
