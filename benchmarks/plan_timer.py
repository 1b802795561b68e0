"""Times one plan with whichever `verticalsizer` is on PYTHONPATH: this checkout, or release 0.1.0.

It reads a generated namespace as JSON from standard input, and prints the CPU seconds and what was planned.
"""

import gc
import json
import sys
import time
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

_IS_RELEASE = find_spec("verticalsizer.planner") is None
# The module of each name in this checkout, and in the release.
_MODULES = {
    "Pod": ("kube.pod", "model.pod"),
    "Owner": ("kube.owner", "model.owner"),
    "Node": ("kube.node", "model.node"),
    "Quota": ("kube.resource_quota", "model.constraints"),
    "Resource": ("kube.quantity", "model.quantity"),
    "Snapshot": ("kube.snapshot", "model.snapshot"),
    "Sizer": ("api.sizer", "model.sizer"),
    "Samples": ("model.samples", "model.usage"),
    "ContainerUsage": ("model.usage", "model.usage"),
    "WorkloadUsage": ("model.usage", "model.usage"),
    "select": ("planner.select", "sizing.groups"),
    "plan": ("planner.plan", "sizing.plan"),
}
_STEP, _STEPS = 300, 8 * 288


class Timed(NamedTuple):
    seconds: float
    resizes: int
    evictions: int


def _load(name: str, module: str = "") -> Any:
    return getattr(import_module(f"verticalsizer.{module or _MODULES[name][_IS_RELEASE]}"), name)


def parse(objects: list[Any], now: int) -> tuple[list[Any], Any]:
    """Return the sizers and the snapshot."""

    def of_kind(*kinds: str) -> list[Any]:
        return [body for body in objects if body["kind"] in kinds]

    owners = [_load("Owner").parse(body["kind"], body) for body in of_kind("Deployment", "ReplicaSet", "DaemonSet")]
    snapshot = _load("Snapshot")(
        "shop",
        pods=tuple(map(_load("Pod").parse, of_kind("Pod"))),
        owners={owner.ref: owner for owner in owners},
        quotas=tuple(line for body in of_kind("ResourceQuota") for line in _load("Quota").parse_lines(body)),
        nodes={node.name: node for node in map(_load("Node").parse, of_kind("Node"))},
        taken_at=now,
        webhook_serving=True,
    )
    return list(map(_load("Sizer").parse, of_kind("VerticalSizer"))), snapshot


def steady_usage(levels: dict[str, tuple[int, int]], snapshot: Any, now: int) -> dict[Any, Any]:
    """Return eight days of usage for each workload, at its millicores and Mi."""
    last_seen: dict[Any, dict[str, int]] = {}
    for pod in snapshot.pods:
        last_seen.setdefault(snapshot.workload_of(pod), {})[pod.name] = now
    usage = {}
    for ref, pods in last_seen.items():
        millicores, mib = levels[ref.name]
        samples = {
            resource: _load("Samples")(now, _STEP, np.full(_STEPS, level, np.float32))
            for resource, level in zip(_load("Resource"), (millicores / 1000, mib * 2**20), strict=True)
        }
        usage[ref] = _load("WorkloadUsage")({"app": _load("ContainerUsage")(samples)}, pods)
    return usage


def time_checkout(sizers: list[Any], snapshot: Any, usage: dict[Any, Any], now: int) -> Timed:
    select, plan, nodes_to_read = _load("select"), _load("plan"), _load("nodes_to_read", "planner.nodes_to_read")
    no_load, timing = _load("NodeLoad", "kube.node")({}, {}), _load("Timing", "model.timing")(now)
    began = time.process_time()
    selection = select(sizers, snapshot)
    snapshot = replace(snapshot, node_loads=dict.fromkeys(nodes_to_read(selection.workloads, snapshot), no_load))
    planned = plan(selection, snapshot, usage, timing, {})
    seconds = time.process_time() - began
    for error in planned.failures.values():
        raise error
    return Timed(seconds, len(planned.resizes), sum(bool(each.disruption) for each in planned.updates.values()))


def time_release(sizers: list[Any], snapshot: Any, usage: dict[Any, Any], now: int) -> Timed:
    select, plan, nodes_to_read = _load("select"), _load("plan"), _load("nodes_of_interest", "sizing.sharing.interest")
    no_load, moment = _load("Neighbours", "model.node")({}, {}), _load("Moment", "model.moment")(now)
    snapshot = replace(snapshot, sizers=tuple(sizers))
    began = time.process_time()
    selection = select(snapshot)
    snapshot = replace(snapshot, neighbours=dict.fromkeys(nodes_to_read(selection.groups, snapshot), no_load))
    planned = plan(snapshot, selection.groups, usage, moment)
    seconds = time.process_time() - began
    for _, error in planned.failures:
        raise error
    return Timed(seconds, len(planned.resizes), sum(bool(each.disruption) for each in planned.workloads))


def _time_standard_input() -> Timed:
    given = json.load(sys.stdin)
    now = given["now"]
    sizers, snapshot = parse(given.pop("objects"), now)  # The operator does not keep the JSON either.
    usage = steady_usage(given["usage"], snapshot, now)
    gc.collect()  # So that the plan does not pay for the garbage of all this.
    return (time_release if _IS_RELEASE else time_checkout)(sizers, snapshot, usage, now)


if __name__ == "__main__":
    print(json.dumps(_time_standard_input()))
