"""The individual measurements of the fleet benchmark."""

import json
import random
import re
import signal
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from benchmarks.fleet.admissions import review_of
from benchmarks.fleet.meters import Replica, cpu_seconds
from benchmarks.fleet.workloads import CLUSTER_SIZER, ROOT, Fleet
from sandbox import pod_status, wait_until

SWEEPS_PER_READING = 5  # Every namespace's history is read once in this many resyncs.
_random = random.Random(1)


class Cost(NamedTuple):
    seconds: float
    our_cpu: float
    prometheus_cpu: float  # This includes Prometheus's background work.
    queries: list[str]  # Lines from Prometheus's query log.

    def __str__(self) -> str:
        cpu = f"{self.our_cpu:.1f} s of our CPU, {self.prometheus_cpu:.1f} s of Prometheus's"
        return f"{self.seconds:.0f} s, {cpu}, {len(self.queries)} queries"


class Meter:
    """Measures the time, CPU and queries that are spent from its creation until `cost` is called."""

    def __init__(self, fleet: Fleet, replica: Replica) -> None:
        self._processes, self._log = (replica.process, fleet.prometheus.process), fleet.query_log
        self._began, self._logged = self._read(), len(self._log.read_text())

    def _read(self) -> tuple[float, ...]:
        return time.monotonic(), *map(cpu_seconds, self._processes)

    def cost(self) -> Cost:
        seconds, ours, theirs = (now - then for now, then in zip(self._read(), self._began, strict=True))
        return Cost(seconds, ours, theirs, self._log.read_text()[self._logged :].split("\n")[:-1])


@contextmanager
def admission_times(fleet: Fleet, replica: Replica) -> Iterator[list[float]]:
    """Send admission requests while the block runs. The yielded list is filled with their latencies on exit."""
    times: list[float] = []
    pods = [_random.choice(fleet.pods(name)) for name in fleet.namespaces]
    (reviews := fleet.box.directory / "reviews").write_text("\n".join(json.dumps(review_of(pod)) for pod in pods))

    def is_listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", replica.webhook_port)) == 0

    wait_until("the webhook", is_listening)
    argv = [sys.executable, "-m", "benchmarks.fleet.admissions", str(replica.webhook_port), str(reviews)]
    client = fleet.box.spawn("admissions", argv, {"PYTHONPATH": str(ROOT)})
    client.wait_ready(client.log.read_text)
    yield times
    client.stop()
    times += map(float, client.log.read_text().split())


def cold_start(fleet: Fleet, replica: Replica) -> Cost:
    """Measure from the creation of a cluster sizer, with no history read yet, until every pod is at its target."""
    meter = Meter(fleet, replica)
    fleet.apply_sizer()
    fleet.await_sized()
    return meter.cost()


def await_sweep(replica: Replica) -> None:
    wanted = replica.metric("sweeps_total") + 1
    while replica.metric("sweeps_total") < wanted:
        time.sleep(0.25)


def settled_sweeps(fleet: Fleet, replica: Replica) -> Cost:
    """Measure the resyncs in which a settled fleet has every namespace's history read once."""
    await_sweep(replica)
    time.sleep(30)  # Start between two resyncs, so that the measured period holds only whole ones.
    resizes, meter = replica.metric("resizes_total"), Meter(fleet, replica)
    time.sleep(60 * SWEEPS_PER_READING)
    cost = meter.cost()
    assert replica.metric("resizes_total") == resizes, "the settled fleet was written to"
    words = set(re.findall(r"[\w-]+", " ".join(query for query in cost.queries if "cpu_usage" in query)))
    assert words.issuperset(fleet.namespaces), "some namespaces were not read"
    return cost


def replanning(fleet: Fleet, replica: Replica) -> Cost:
    """Measure an edit to the sizer that resizes no pod, but has every namespace planned and reported again."""
    meter = Meter(fleet, replica)
    fleet.box.api.patch(CLUSTER_SIZER, {"spec": {"minHistory": "23h"}})
    fleet.await_sized()
    return meter.cost()


def rescue_time(fleet: Fleet) -> float:
    """Return the seconds from an OOM kill appearing in a pod's status until the pod's spec is resized."""
    pod = _random.choice(fleet.pods(_random.choice(fleet.namespaces)))
    path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"
    killed = {"terminated": {"reason": "OOMKilled", "exitCode": 137, "finishedAt": pod_status.now()}}
    status = pod["status"]["containerStatuses"][0] | {"lastState": killed, "restartCount": 1}
    fleet.box.api.patch(f"{path}/status", {"status": {"containerStatuses": [status]}})
    began = time.monotonic()
    wait_until("the rescue", lambda: fleet.box.api.get(path)["spec"] != pod["spec"], 300)
    return time.monotonic() - began


def failover_time(fleet: Fleet, leader: Replica) -> float:
    """Kill the leader, and return the seconds until the other replica makes a resize that became due right then."""
    began = time.monotonic()
    leader.process.stop(signal.SIGKILL)
    rescue_time(fleet)
    return time.monotonic() - began
