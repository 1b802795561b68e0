"""Runs a Prometheus server that accepts generated history through remote write."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from sandbox.api import Json
from sandbox.credentials import Credentials
from sandbox.network import direct_session
from sandbox.processes import Supervisor
from sandbox.remote_write import HEADERS, Series, request_bodies


class Prometheus:
    """A Prometheus process, or another server with the same API."""

    def __init__(self, supervisor: Supervisor, argv: Sequence[str], url: str) -> None:
        self._supervisor, self._argv, self.url = supervisor, argv, url

    def start(self) -> None:
        """Start the server. After `stop`, it comes back with the same port and data."""
        self.process = self._supervisor.spawn("prometheus", self._argv)
        with direct_session() as session:
            self.process.wait_ready(lambda: session.get(f"{self.url}/-/ready", timeout=5).ok)

    def stop(self) -> None:
        self.process.stop()

    def reconfigure(self, **settings: str) -> None:
        """Change settings in the `global` section of Prometheus's configuration, and reload it."""
        with direct_session() as session:
            path = Path(session.get(f"{self.url}/api/v1/status/flags", timeout=5).json()["data"]["config.file"])
            before = json.loads(path.read_text())
            path.write_text(json.dumps(before | {"global": before["global"] | settings}))
            session.post(f"{self.url}/-/reload", timeout=60).raise_for_status()

    def write(self, series: Iterable[Series]) -> None:
        """Store the samples. Series may come in any order, but each series can only move forward in time."""
        with direct_session() as session:
            for body in request_bodies(series):
                response = session.post(f"{self.url}/api/v1/write", data=body, headers=HEADERS, timeout=120)
                if not response.ok:
                    raise RuntimeError(f"Prometheus refused the samples: {response.status_code} {response.text}")


def prometheus_argv(
    bin_dir: Path, directory: Path, address: str, jobs: list[Json], query_log: Path | None
) -> list[str]:
    settings = {"query_log_file": str(query_log)} if query_log else {}
    (directory / "config.json").write_text(json.dumps({"global": settings, "scrape_configs": jobs}))
    return [
        str(bin_dir / "prometheus"),
        f"--config.file={directory / 'config.json'}",
        f"--storage.tsdb.path={directory / 'data'}",
        f"--web.listen-address={address}",
        "--web.enable-remote-write-receiver",
        "--web.enable-lifecycle",
        # A sample is accepted if it is less than half a block older than the newest one.
        "--storage.tsdb.min-block-duration=90d",
        "--storage.tsdb.max-block-duration=90d",
        "--storage.tsdb.retention.time=1y",
    ]


class VictoriaMetrics(Prometheus):
    def write(self, series: Iterable[Series]) -> None:
        """Store the samples and force a flush. Otherwise queries would see them only some seconds later."""
        super().write(series)
        with direct_session() as session:
            session.get(f"{self.url}/internal/force_flush", timeout=60).raise_for_status()


def cadvisor_job(credentials: Credentials, kubelet_port: int) -> Json:
    return {
        "job_name": "cadvisor",
        "scrape_interval": "2s",
        "scheme": "https",
        "metrics_path": "/metrics/cadvisor",
        "static_configs": [{"targets": [f"127.0.0.1:{kubelet_port}"]}],
        "tls_config": {
            "ca_file": str(credentials.authority),
            "cert_file": str(credentials.admin.certificate),
            "key_file": str(credentials.admin.key),
        },
    }
