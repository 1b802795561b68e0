"""The shape `finished`: a few running workloads beside many pods that have finished."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial
from statistics import median

from benchmarks.generated_usage import resources_for
from benchmarks.progress import say
from benchmarks.realistic_pods import pod_template
from benchmarks.shapes.cluster import Cluster, Version
from benchmarks.shapes.namespace import Namespace, in_parallel, pod_of
from benchmarks.shapes.run import Run
from benchmarks.shapes.table import print_ratio, print_row
from sandbox import FROZEN, pod_status

_WORKLOADS, _CHANGES = 10, 25
_PAUSE = 0.3  # Seconds after each change.
_LEASE_RENEWAL = 2  # Seconds. An idle operator does the same work in each period of this length.


def measure(cluster: Cluster) -> None:
    counts, namespaces = (0, *cluster.sizes(300)), []
    for count in counts:
        say(f"Building {_WORKLOADS} workloads beside {count} finished pods")
        namespaces.append(namespace := cluster.new_namespace("finished"))
        namespace.add_settled_workloads(_WORKLOADS)
        in_parallel(partial(_add_finished_pod, namespace, cluster.nodes), range(count))

    by_version = cluster.for_each_version(partial(_cpu_per_reconcile, cluster, namespaces))
    by_count = [[each[index] if each else None for each in by_version] for index in range(len(counts))]
    for count, results in zip(counts, by_count, strict=True):
        print_row(
            f"Our CPU for a reconcile beside {count:,} finished pods", results, lambda cpu: f"{cpu * 1000:.1f} ms"
        )
        if count:
            print_ratio("That, over a reconcile with none", results, by_count[0], float)


def _add_finished_pod(namespace: Namespace, nodes: list[str], number: int) -> None:
    """Create a pod that succeeded an hour ago. Every second one has a Job of its own, and the others are bare."""
    api, name = namespace.api, f"task-{number:04}"
    ended = (datetime.now(UTC) - timedelta(hours=1)).strftime("%Y-%m-%dT%H:%M:%SZ")
    body = pod_template(name, resources_for(name))
    body["metadata"]["annotations"][FROZEN] = "true"
    body["spec"] |= {"nodeName": nodes[number % len(nodes)], "restartPolicy": "Never"}
    if number % 2:
        body["metadata"]["name"] = name
    else:
        body = pod_of(namespace.add_job(name, body))
        conditions = [{"type": each, "status": "True"} for each in ("SuccessCriteriaMet", "Complete")]
        status = {"succeeded": 1, "startTime": ended, "completionTime": ended, "conditions": conditions}
        api.patch(f"{namespace.jobs}/{name}/status", {"status": status})
    pod = api.create(f"{namespace.core}/pods", body)
    api.patch(f"{namespace.core}/pods/{pod['metadata']['name']}/status", {"status": pod_status.succeeded(pod, ended)})


def _cpu_per_reconcile(cluster: Cluster, namespaces: list[Namespace], version: Version) -> list[float]:
    """Return the CPU seconds for one reconcile of each namespace.

    Each namespace has its own operator, and they get their changes in turns, because a machine's speed drifts.
    """
    with ExitStack() as stack:
        runs = [stack.enter_context(cluster.running(version, each, beside_others=True)) for each in namespaces]
        for run in runs:
            run.await_condition("Sized", timeout=90)
        pods = [each.pods(labelSelector="app=app-0000")[0]["metadata"]["name"] for each in namespaces]
        for run in runs:
            run.await_idle(seconds=1)
            stack.enter_context(run.without_sweeps())

        meters = [_ReconcileMeter(run) for run in runs]
        for change in range(_CHANGES):
            for namespace, pod in zip(namespaces, pods, strict=True):
                # Any label matters to the operator, because a sizer may select by it.
                label = {"revision": str(change)}
                namespace.api.patch(f"{namespace.core}/pods/{pod}", {"metadata": {"labels": label}})
                time.sleep(_PAUSE)
        with ThreadPoolExecutor() as pool:
            return list(pool.map(_ReconcileMeter.cpu_per_reconcile, meters))


class _ReconcileMeter:
    """Measures the reconciles from its creation on."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._reconciles = run.replica.metric("pass_seconds_count")
        self._cpu, self._began = run.cpu(), time.monotonic()

    def cpu_per_reconcile(self) -> float:
        """Return the mean. What the operator spends while it is idle is left out, since it would flatter the ratios."""
        run = self._run
        run.await_idle()
        cpu, seconds = run.cpu() - self._cpu, time.monotonic() - self._began
        idle_cpu = seconds * median(run.cores_over(_LEASE_RENEWAL) for _ in range(3))
        reconciles = run.replica.metric("pass_seconds_count") - self._reconciles
        say(f"{run.namespace.name}: {reconciles:.0f} reconciles, {cpu:.3f} s of CPU, of which {idle_cpu:.3f} s idle")
        assert reconciles, "a changed label caused no reconcile"
        return (cpu - idle_cpu) / reconciles
