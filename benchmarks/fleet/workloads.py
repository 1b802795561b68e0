"""Builds a generated fleet: namespaces with ten Deployments each, and their usage history."""

import time
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sandbox import IMAGE, Sandbox, Series, cadvisor_series, wait_until
from sandbox.api import Json

ROOT = Path(__file__).parents[2]
CLUSTER_SIZER = "/apis/verticalsizer.io/v1alpha1/clusterverticalsizers/fleet"
WORKLOADS_EACH, DAYS = 10, 8
_NODES, _DAY, _MIB = 40, 86400, 2**20


def namespace(index: int) -> str:
    return f"team-{index:03}"


def _usual(workload: str) -> tuple[int, int]:
    """Return a workload's typical usage, in millicores and MiB."""
    seed = zlib.crc32(workload.encode())
    return 50 + seed % 450, 100 + seed % 900


def _deployment(number: int) -> Json:
    """Return the manifest of one Deployment.

    One in ten requests half the CPU that it needs, and the others are within the dead band. One in three has a CPU
    limit.
    """
    name = f"app-{number:04}"
    (millicores, mib), share = _usual(name), 0.5 if number % 10 == 0 else 1
    resources = {
        "requests": {"cpu": f"{round(1.52 * millicores * share)}m", "memory": f"{round(1.21 * mib)}Mi"},
        "limits": {"memory": f"{round(2.2 * mib)}Mi"} | ({"cpu": "1"} if number % 3 == 1 else {}),
    }
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [{"name": "app", "image": IMAGE, "resources": resources}]},
    }
    spec = {"replicas": 4 if number % 3 == 0 else 3, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {"metadata": {"name": name}, "spec": spec}


def _history(pod: Json, back: int, ahead: int) -> Iterator[Series]:
    """Generate a daily wave with noise, scraped every minute. It extends into the future, so that it stays fresh."""
    metadata, now = pod["metadata"], int(time.time()) // 60 * 60
    millicores, mib = _usual(metadata["labels"]["app"])
    times = np.arange(now - back, now + ahead, 60)
    noise = np.random.default_rng(zlib.crc32(metadata["name"].encode())).standard_normal((2, len(times)))
    cores = millicores / 1000 * (1 + 0.3 * np.sin(2 * np.pi * times / _DAY + mib)) * (1 + 0.05 * noise[0])
    memory = np.round(mib * _MIB * (1 + 0.02 * noise[1]) / 4096) * 4096
    cpu, working_set = cadvisor_series(metadata["namespace"], metadata["name"], "app", times, cores, memory)
    yield from (cpu, working_set)
    recent = times > now - 7200  # Only the recent samples of the extra series are ever read.
    extra = {"container_memory_usage_bytes": memory}
    # cAdvisor reports these only for a container with a CPU limit.
    if "cpu" in pod["spec"]["containers"][0]["resources"]["limits"]:
        extra |= {
            "container_cpu_cfs_periods_total": times * 10.0,
            "container_cpu_cfs_throttled_periods_total": times * 0.0,
        }
    for name, values in extra.items():
        yield Series(working_set.labels | {"__name__": name}, times[recent], values[recent])


class Fleet:
    def __init__(self, box: Sandbox) -> None:
        self.box, self.query_log = box, box.directory / "queries"
        self.prometheus = box.start_prometheus(query_log=self.query_log)
        self.namespaces: list[str] = []
        box.install(ROOT)
        for index in range(_NODES):
            box.add_simulated_node(f"node-{index}", cpu="256", memory="1Ti")

    def stop_query_log(self) -> None:
        """Turn off Prometheus's query log. It is off by default, and adds a tenth to the cost of a small query."""
        self.prometheus.reconfigure(query_log_file="")

    def grow_to(self, namespaces: int) -> None:
        """Add namespaces until there are this many. Every three of them hold 100 pods, and one in three has a quota."""
        api, counts = self.box.api, {}
        for index in range(len(self.namespaces), namespaces):
            api.create("/api/v1/namespaces", {"metadata": {"name": (name := namespace(index))}})
            if index % 3 == 0:
                quota = {"metadata": {"name": "team"}, "spec": {"hard": {"requests.cpu": "100"}}}
                api.create(f"/api/v1/namespaces/{name}/resourcequotas", quota)
            bodies = [_deployment(index * WORKLOADS_EACH + each) for each in range(WORKLOADS_EACH)]
            for body in bodies:
                api.create(f"/apis/apps/v1/namespaces/{name}/deployments", body)
            counts[name] = sum(body["spec"]["replicas"] for body in bodies)
        for name, count in counts.items():
            self.record_scrapes(self.running(name, count), DAYS * _DAY, 7200)
            self.namespaces.append(name)

    def record_scrapes(self, pods: list[Json], back: int = 600, ahead: int = 120) -> None:
        """Write these pods' history, from `back` seconds ago until `ahead` seconds from now.

        On every read, Prometheus walks through the samples of a series' last write. So the last sample is written
        separately, as a real scrape would be.
        """
        series = [each for pod in pods for each in _history(pod, back, ahead)]
        for part in (slice(-1), slice(-1, None)):
            self.prometheus.write(Series(labels, times[part], values[part]) for labels, times, values in series)

    def pods(self, name: str) -> list[Json]:
        return list(self.box.api.get(f"/api/v1/namespaces/{name}/pods")["items"])

    def running(self, name: str, count: int) -> list[Json]:
        def all_running() -> list[Json] | None:
            pods = self.pods(name)
            if [pod["status"]["phase"] for pod in pods if "deletionTimestamp" not in pod["metadata"]] == [
                "Running"
            ] * count:
                return pods if len(pods) == count else None
            time.sleep(1)
            return None

        return wait_until(f"the pods of {name}", all_running, 1800)

    def apply_sizer(self) -> None:
        spec: Json = {"namespaceSelector": {}, "selector": {}}
        body = {"apiVersion": "verticalsizer.io/v1alpha1", "kind": "ClusterVerticalSizer", "spec": spec}
        self.box.api.create(CLUSTER_SIZER.rpartition("/")[0], body | {"metadata": {"name": "fleet"}})

    def is_sized(self) -> bool:
        body = self.box.api.get(CLUSTER_SIZER)
        status = body.get("status", {})
        conditions = {each["type"]: each["status"] for each in status.get("conditions", ())}
        return (status.get("observedGeneration"), status.get("workloads"), conditions.get("Sized")) == (
            body["metadata"]["generation"],
            len(self.namespaces) * WORKLOADS_EACH,
            "True",
        )

    def await_sized(self) -> None:
        def is_sized() -> bool:
            time.sleep(1)
            return self.is_sized()

        wait_until("the fleet to be sized", is_sized, 1800)
