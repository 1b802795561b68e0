"""The shapes `replica` and `rescue`. They share one namespace of many settled workloads, under a roomy quota."""

import random
import time
from functools import partial
from statistics import median
from typing import NamedTuple

from benchmarks.oom_kill import seconds_to_rescue
from benchmarks.progress import say
from benchmarks.shapes.cluster import Cluster, Version
from benchmarks.shapes.namespace import Namespace, in_parallel
from benchmarks.shapes.run import Run
from benchmarks.shapes.table import print_ratio, print_row
from sandbox import wait_until

_NEW_REPLICAS, _KILLS = 7, 10
_RESCUE_TIMEOUT = 30  # Seconds.


class ReplicaCost(NamedTuple):
    cpu: float
    status_bytes: float


class Result(NamedTuple):
    replica: ReplicaCost
    worst_rescue: float


def measure(cluster: Cluster, *, replica: bool, rescue: bool) -> None:
    by_size = []
    for count in cluster.sizes(100):
        say(f"Building {count} workloads")
        namespace = cluster.new_namespace("workloads")
        apps = namespace.add_settled_workloads(count)
        namespace.add_roomy_quota()
        results = cluster.for_each_version(partial(_trial, cluster, namespace, apps, replica, rescue))
        by_size.append(results)
        among = f"among {count:,} workloads"
        if replica:
            print_row(f"Our CPU for one more replica {among}", results, lambda each: f"{each.replica.cpu:.3f} s")
            print_row("Status rewritten for it", results, lambda each: f"{each.replica.status_bytes / 1000:,.0f} KB")
        if rescue:
            print_row(f"OOM kill to resize {among} that are being resized", results, _rescue_figure)
    if replica:
        smaller, larger = by_size
        print_ratio("CPU for a replica among ten times the workloads", larger, smaller, lambda each: each.replica.cpu)


def _rescue_figure(result: Result) -> str:
    return f"{result.worst_rescue:.2f} s" if result.worst_rescue < _RESCUE_TIMEOUT else f"over {_RESCUE_TIMEOUT} s"


def _trial(
    cluster: Cluster, namespace: Namespace, apps: list[str], replica: bool, rescue: bool, version: Version
) -> Result:
    _undo_earlier_trial(namespace, apps)
    with cluster.running(version, namespace) as run:
        run.await_condition("Sized", timeout=180)
        run.await_idle()
        cost = _cost_of_a_replica(run, apps[:_NEW_REPLICAS]) if replica else ReplicaCost(0, 0)
        return Result(cost, _worst_rescue(run, apps) if rescue else 0)


def _undo_earlier_trial(namespace: Namespace, apps: list[str]) -> None:
    """Bring every workload back to one pod of its template's size."""
    for app in apps[:_NEW_REPLICAS]:
        _scale(namespace, app, 1)
    pods = namespace.await_running(len(apps))
    names = {pod["metadata"]["name"] for pod in pods}
    changed = [
        f"{namespace.core}/pods/{pod['metadata']['name']}"
        for pod in pods
        if pod["metadata"]["generation"] > 1 or pod["status"]["containerStatuses"][0]["restartCount"]
    ]
    in_parallel(lambda path: namespace.api.delete(path, {"gracePeriodSeconds": 0}), changed)
    if changed:
        replacements = [pod for pod in namespace.await_running(len(apps)) if pod["metadata"]["name"] not in names]
        namespace.write_history(replacements, back=600)


def _scale(namespace: Namespace, app: str, replicas: int) -> None:
    namespace.api.patch(f"{namespace.apps}/deployments/{app}", {"spec": {"replicas": replicas}})


def _cost_of_a_replica(run: Run, apps: list[str]) -> ReplicaCost:
    """Scale up each of these in turn. Return the medians of all that the operator does until it is idle again."""
    costs = []
    with run.without_sweeps():
        for app in apps:
            versions, before = run.status_versions(), run.cpu()
            _scale(run.namespace, app, 2)
            run.namespace.await_running(2, labelSelector=f"app={app}")
            run.await_idle()
            costs.append(ReplicaCost(run.cpu() - before, run.status_bytes_written(versions)))
    say(f"CPU for each new replica: {', '.join(f'{cost.cpu:.3f} s' for cost in costs)}")
    return ReplicaCost(*map(median, zip(*costs, strict=True)))


def _worst_rescue(run: Run, apps: list[str]) -> float:
    """Kill containers of different workloads while a rising CPU padding has all of them resized."""

    def resizes() -> float:
        return run.replica.metric("resizes_total", result="accepted")

    rng, times = random.Random(1), []
    padding, resizes_at_edit = 15, float("-inf")
    for app in rng.sample(apps[_NEW_REPLICAS:], _KILLS):
        (pod,) = run.namespace.pods(labelSelector=f"app={app}")
        time.sleep(rng.random())  # This keeps the kills out of step with the reconciles.
        if (before := resizes()) - resizes_at_edit > len(apps) / 2:  # Few resizes are left.
            padding, resizes_at_edit = padding + 35, before
            run.edit_sizer({"cpu": {"paddingPercent": padding}})
        wait_until("other pods to be resized", lambda before=before: resizes() > before)  # type: ignore[misc]
        try:
            times.append(seconds_to_rescue(run.namespace.api, pod, _RESCUE_TIMEOUT))
        except TimeoutError:
            return _RESCUE_TIMEOUT
    say(f"Each rescue: {', '.join(f'{seconds:.2f} s' for seconds in times)}")
    return max(times)
