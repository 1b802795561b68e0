"""Starts the operator with its default settings, and reads the CPU time and memory that a process has used."""

import os
import sys
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.fleet.workloads import Fleet
from sandbox import Process, free_port
from sandbox.network import direct_session


def cpu_seconds(process: Process) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_mib(process: Process, *, peak: bool) -> float:
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{process.pid}/status").read_text().splitlines())
    return int(fields["VmHWM" if peak else "VmRSS"].split()[0]) / 1024


class Replica:
    """One operator process, which runs under the operator's ServiceAccount."""

    def __init__(self, fleet: Fleet, *flags: str) -> None:
        self.webhook_port, self._metrics = free_port(), f"127.0.0.1:{free_port()}"
        flags += (
            f"--prometheus-url={fleet.prometheus.url}",
            f"--webhook-url=https://127.0.0.1:{self.webhook_port}",
            f"--metrics-address={self._metrics}",
        )
        environment = {"KUBECONFIG": str(fleet.box.kubeconfig_for("verticalsizer", "verticalsizer"))}
        self.process = fleet.box.spawn("operator", [sys.executable, "-m", "verticalsizer", "run", *flags], environment)
        self.process.wait_ready(lambda: "started" in self.process.log.read_text())

    def metric(self, name: str) -> float:
        """Return the value of one of the operator's metrics, summed over its labels."""
        with direct_session() as session:
            families = text_string_to_metric_families(session.get(f"http://{self._metrics}", timeout=10).text)
        return sum(each.value for family in families for each in family.samples if each.name == f"verticalsizer_{name}")
