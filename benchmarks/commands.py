"""Times `explain` and `export` on generated input, for this checkout and for the release, and prints Markdown rows.

Run it with `python -m benchmarks.commands`. Give `explain` or `export` as an argument to time only that command.
"""

import compileall
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

from benchmarks.realistic_pods import pod_template
from benchmarks.release import VERSION, released_source
from sandbox import Sandbox, cadvisor_series, wait_until
from sandbox.api import Json

_ROOT = Path(__file__).parents[1]
_NODES, _HISTORY, _SCRAPE_INTERVAL = 20, 2 * 86400, 120
_CORES, _BYTES = 0.2, 100 * 2**20
_AT_TARGET = {"requests": {"cpu": "230m", "memory": "115Mi"}, "limits": {"memory": "200Mi"}}
_TOO_SMALL = {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"memory": "200Mi"}}
_SMALL = 3  # The workloads in a small namespace.


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} s of CPU)"


def _deployment(namespace: str, number: int, resources: Json, replicas: int = 1) -> Json:
    name = f"app-{number:04}"
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": pod_template(name, resources)}
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


class Cluster:
    def __init__(self, box: Sandbox) -> None:
        self._box, self._prometheus = box, box.start_prometheus()
        self.workloads: dict[str, int] = {}  # How many each namespace has.
        box.install(_ROOT)
        for index in range(_NODES):
            box.add_simulated_node(f"node-{index}")

    def add_namespace(self, name: str, workloads: int, replicas: int = 1) -> None:
        """Add Deployments that are at their targets, and the history of an earlier or present pod of each."""
        api = self._box.api
        api.create("/api/v1/namespaces", {"metadata": {"name": name}})
        for number in range(workloads):
            api.create(f"/apis/apps/v1/namespaces/{name}/deployments", _deployment(name, number, _AT_TARGET, replicas))

        def running() -> list[str]:
            time.sleep(1)
            rows = self._box.kubectl("get", "pods", "-n", name, "--no-headers").stdout.splitlines()
            return [row.split()[0] for row in rows if "Running" in row]

        wait_until(f"the pods of {name}", lambda: len(running()) == workloads * replicas, 600)
        pods = running() if replicas else [f"app-{number:04}-bcdfghjk-bcdfg" for number in range(workloads)]
        times = np.arange(int(time.time()) - _HISTORY, time.time() + 900, _SCRAPE_INTERVAL)
        self._prometheus.write(s for pod in pods for s in cadvisor_series(name, pod, "app", times, _CORES, _BYTES))
        self.workloads[name] = workloads

    def add_quotas(self, namespaces: Sequence[str]) -> None:
        """Give each namespace a quota of ten times what it uses."""
        for name in namespaces:
            hard = f"--hard=requests.cpu={2300 * self.workloads[name]}m"
            self._box.kubectl("create", "quota", "roomy", "-n", name, hard)
            self._box.kubectl("wait", "quota/roomy", "-n", name, "--for=jsonpath={.status.used}")

    def add_sizers(self, namespaces: Sequence[str]) -> None:
        """Give each namespace a sizer, and run the operator until it has written their status."""
        sizer = {"apiVersion": "verticalsizer.io/v1alpha1", "kind": "VerticalSizer", "metadata": {"name": "all"}}
        for name in namespaces:
            path = f"/apis/verticalsizer.io/v1alpha1/namespaces/{name}/verticalsizers"
            self._box.api.create(path, sizer | {"spec": {"selector": {}}})
        argv = [sys.executable, "-m", "verticalsizer", "run", f"--prometheus-url={self._prometheus.url}"]
        operator = self._box.spawn("operator", argv)
        self._box.kubectl("wait", "verticalsizers", "--all", "-A", "--for=condition=Sized", "--timeout=5m")
        operator.stop()

    def remove_quotas(self) -> None:
        self._box.kubectl("delete", "quota", "--all", "-A")

    def run(self, source: Path, *arguments: str) -> tuple[Cost, str]:
        """Run a command from this source folder, and return what it cost and what it printed."""
        path = os.pathsep.join(filter(None, [str(source), os.environ.get("PYTHONPATH")]))
        variables = {"PYTHONPATH": path, "VERTICALSIZER_PROMETHEUS_URL": self._prometheus.url}
        argv = [sys.executable, "-m", "verticalsizer", *arguments]
        began, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
        result = subprocess.run(argv, env=self._box.environment(variables), capture_output=True, text=True)
        seconds, after = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
        if result.returncode:
            raise RuntimeError(f"{' '.join(arguments)} failed: {result.stderr}")
        return Cost(seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime), result.stdout


def _explain_rows(cluster: Cluster, sources: Sequence[Path], setting: str, namespaces: Sequence[str]) -> Iterator[str]:
    """The first namespace is the small one. Each figure is the best of three runs, or of one if that takes long."""
    small: list[Cost] = []
    for namespace in namespaces:
        costs, answers = [], set()
        for source in sources:
            runs: list[Cost] = []
            while len(runs) < 3 and sum(run.seconds for run in runs) < 5:
                cost, answer = cluster.run(source, "explain", "app-0001", "-n", namespace)
                runs.append(cost)
                answers.add(
                    tuple(line for line in answer.splitlines() if line.startswith("request") and "the target" in line)
                )
            costs.append(min(runs))
        if len(answers) != 1:
            raise RuntimeError(f"the requests differ: {answers}")
        small = small or costs
        cells = (f"{cost}, {cost.seconds / base.seconds:.1f}x" for cost, base in zip(costs, small, strict=True))
        yield f"| `explain` among {cluster.workloads[namespace]:,} workloads, {setting} | {' | '.join(cells)} |"


def _manifest(namespace: str, number: int) -> str:
    """Return about 60 lines of YAML, with requests that `export` must raise."""
    body = _deployment(namespace, number, _TOO_SMALL)
    (container,) = body["spec"]["template"]["spec"]["containers"]
    container["env"] = container["env"][:2]
    del container["volumeMounts"], body["spec"]["template"]["spec"]["volumes"]
    return f"# Generated.\n{yaml.dump(body, Dumper=yaml.CSafeDumper, sort_keys=False)}"


def _export_row(cluster: Cluster, sources: Sequence[Path], *flags: str) -> str:
    """Export to one file for each workload in the cluster. The flags choose the workloads that are edited."""
    texts = {f"{ns}-{n}.yaml": _manifest(ns, n) for ns, count in cluster.workloads.items() for n in range(count)}
    costs, results = [], set()
    for source in sources:
        with tempfile.TemporaryDirectory() as directory:
            for name, text in texts.items():
                Path(directory, name).write_text(text)
            cost, answer = cluster.run(source, "export", *flags, directory)
            costs.append(cost)
            results.add(tuple(Path(directory, name).read_text() for name in texts))
    edited = f"{len(answer.splitlines()):,} edited" + ("" if len(results) == 1 else " (not to the same text)")
    return f"| `export` over {len(texts):,} files, {edited} | {' | '.join(map(str, costs))} |"


def _rows(cluster: Cluster, sources: Sequence[Path], commands: Sequence[str]) -> Iterator[str]:
    cluster.add_namespace("small", _SMALL)
    for name, workloads, files in (("hundred", 100, 200), ("thousand", 1000, 2000)):
        cluster.add_namespace(name, workloads)
        if "export" in commands:
            cluster.add_namespace(f"idle-{files}", files - sum(cluster.workloads.values()), replicas=0)
            yield _export_row(cluster, sources, "-n", "small")
            yield _export_row(cluster, sources, "-A")
    if "explain" in commands:
        namespaces = ("small", "hundred", "thousand")
        yield from _explain_rows(cluster, sources, "no sizer or quota", namespaces)
        cluster.add_quotas(namespaces)
        yield from _explain_rows(cluster, sources, "a roomy quota", namespaces)
        cluster.add_sizers(namespaces)
        yield from _explain_rows(cluster, sources, "a sizer and a roomy quota", namespaces)
        cluster.remove_quotas()
        yield from _explain_rows(cluster, sources, "a sizer", namespaces)


def main() -> None:
    with released_source() as release, Sandbox() as box:
        compileall.compile_dir(release, quiet=1)  # Otherwise its first run would pay for that.
        print(f"| Command | {VERSION} | Now |\n|---|---|---|")
        for row in _rows(Cluster(box), (release, _ROOT / "operator"), sys.argv[1:] or ("explain", "export")):
            print(row, flush=True)


if __name__ == "__main__":
    main()
