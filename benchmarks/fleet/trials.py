"""The individual measurements of the fleet benchmark."""

import json
import random
import re
import signal
import socket
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

from benchmarks.fleet.admissions import review_of
from benchmarks.fleet.workloads import CLUSTER_SIZER, ROOT, Fleet
from benchmarks.meters import cpu_seconds
from benchmarks.oom_kill import seconds_to_rescue
from benchmarks.progress import say
from benchmarks.replica import Replica
from sandbox import wait_until

SWEEPS_PER_READING = 5  # Every namespace's history is read once in this many resyncs.
_INTERVAL = 60  # The operator's default, in seconds.
_READING_PERIOD = SWEEPS_PER_READING * _INTERVAL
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
    url = replica.pod_webhook_url()

    def is_listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0

    wait_until("the webhook", is_listening)
    argv = [sys.executable, "-m", "benchmarks.fleet.admissions", url, str(reviews)]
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
    before = replica.metric("sweeps_total")
    wait_until("a sweep", lambda: replica.metric("sweeps_total") > before, 3 * _INTERVAL, pause=0.25)


def settled_sweeps(fleet: Fleet, replica: Replica) -> Cost:
    """Measure the resyncs in which a settled fleet has every namespace's history read once."""
    # Start between two resyncs, so that the measured period holds only whole ones.
    await_sweep(replica)
    time.sleep(_INTERVAL / 3)
    # History is read from each multiple of the period on the wall clock. Neither end may cut through those reads.
    while not 1.5 * _INTERVAL < time.time() % _READING_PERIOD < _READING_PERIOD - 5:
        time.sleep(_INTERVAL)
    resizes, meter = replica.metric("resizes_total"), Meter(fleet, replica)
    time.sleep(_READING_PERIOD)
    cost = meter.cost()
    assert replica.metric("resizes_total") == resizes, "the settled fleet was written to"
    reads = _history_reads(cost.queries)
    assert all(reads[name] for name in fleet.namespaces), "some namespaces were not read"
    if repeated := sum(reads[name] > 1 for name in fleet.namespaces):
        say(f"WARNING: {repeated} namespaces were read more than once, so the cost of a later pass is overstated")
    return cost


def _history_reads(queries: list[str]) -> Counter[str]:
    """Count, for each word such as a namespace's name, the logged queries for CPU usage that have it."""
    texts = (json.loads(line)["params"]["query"] for line in queries)
    return Counter(word for text in texts if "cpu_usage" in text for word in set(re.findall(r"[\w-]+", text)))


def replanning(fleet: Fleet, replica: Replica) -> Cost:
    """Measure an edit to the sizer that resizes no pod, but has every namespace planned and reported again."""
    meter = Meter(fleet, replica)
    fleet.box.api.patch(CLUSTER_SIZER, {"spec": {"minHistory": "23h"}})
    fleet.await_sized()
    return meter.cost()


def rescue_time(fleet: Fleet) -> float:
    """Return the seconds from an OOM kill appearing in a pod's status until the pod's spec is resized."""
    # Each kill is the first in its workload, because a rescue also raises the limits of the other replicas.
    pods = fleet.pods(_random.choice(fleet.namespaces))
    killed = {pod["metadata"]["generateName"] for pod in pods if pod["status"]["containerStatuses"][0]["restartCount"]}
    pod = _random.choice([each for each in pods if each["metadata"]["generateName"] not in killed])
    return seconds_to_rescue(fleet.box.api, pod, timeout=300)


def failover_time(fleet: Fleet, leader: Replica) -> float:
    """Kill the leader, and return the seconds until the other replica makes a resize that became due right then."""
    began = time.monotonic()
    leader.process.stop(signal.SIGKILL)
    rescue_time(fleet)
    return time.monotonic() - began
