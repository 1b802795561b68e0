"""Runs one replica of the operator, and observes it from outside."""

import sys
from pathlib import Path
from urllib.parse import urlsplit

from prometheus_client.parser import text_string_to_metric_families

from sandbox import Prometheus, Sandbox, free_port, wait_until
from sandbox.network import direct_session

_WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"


class Replica:
    """`verticalsizer run`, with its webhook and its metrics."""

    def __init__(
        self, box: Sandbox, prometheus: Prometheus, *flags: str, source: Path | None = None, install: str | None = None
    ) -> None:
        """Start the replica under the operator's ServiceAccount. `source` is an `operator/` folder to run it from.

        `install` names a further install, with its own Lease and webhook. It has no ServiceAccount, and runs as the
        administrator.
        """
        self._box, self._install = box, install or "verticalsizer"
        self._webhook_port, self._metrics = free_port(), f"127.0.0.1:{free_port()}"
        flags += (
            f"--prometheus-url={prometheus.url}",
            f"--webhook-url=https://127.0.0.1:{self._webhook_port}",
            f"--metrics-address={self._metrics}",
            f"--install-name={self._install}",
        )
        kubeconfig = box.kubeconfig if install else box.kubeconfig_for("verticalsizer", "verticalsizer")
        environment = {"KUBECONFIG": str(kubeconfig)} | ({"PYTHONPATH": str(source)} if source else {})
        self.process = box.spawn("operator", [sys.executable, "-m", "verticalsizer", "run", *flags], environment)
        self.process.wait_ready(lambda: "started" in self.process.log.read_text())

    def metric(self, name: str, **labels: str) -> float:
        """Return the sum of those series of one of the operator's metrics that have these labels."""
        with direct_session() as session:
            families = text_string_to_metric_families(session.get(f"http://{self._metrics}", timeout=60).text)
        samples = (each for family in families for each in family.samples if each.name == f"verticalsizer_{name}")
        return sum(each.value for each in samples if labels.items() <= each.labels.items())

    def pod_webhook_url(self) -> str:
        """Wait until this replica has registered its webhook for pods, and return the URL, which holds a secret."""

        def registered() -> str | None:
            webhooks = self._box.api.request("GET", f"{_WEBHOOKS}/{self._install}").json().get("webhooks", ())
            urls = (each["clientConfig"]["url"] for each in webhooks if each["rules"][0]["resources"] == ["pods"])
            return next((url for url in urls if urlsplit(url).port == self._webhook_port), None)

        return wait_until("the webhook to be registered", registered)
