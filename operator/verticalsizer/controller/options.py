"""The options that the operator is started with."""

import ipaddress
import socket
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlsplit

from verticalsizer.client.api import in_cluster
from verticalsizer.client.install_scope import Install
from verticalsizer.prometheus.settings import PrometheusSettings
from verticalsizer.telemetry.logs import LogFormat

# The Service's target port. It is also the kubelet's port, so the firewall of a managed control plane already allows
# it.
_SERVICE_PORT = 10250


class Address(NamedTuple):
    host: str  # Empty means every interface.
    port: int

    @classmethod
    def parse(cls, written: str) -> "Address":
        parts = urlsplit(f"//{written}")
        return cls(parts.hostname or "", parts.port or 443)

    def check(self) -> None:
        """Raise OSError if we cannot listen on this address.

        Without this check, Kopf would fail later with a traceback, or share the port with the process that has it.
        """
        try:
            socket.create_server(self, family=socket.AF_INET6 if ":" in self.host else socket.AF_INET).close()
        except OSError as error:
            raise OSError(f"cannot listen on {self}: {error.strerror}") from error

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host or '0.0.0.0'}:{self.port}"


@dataclass(frozen=True, slots=True)
class WebhookOptions:
    url: str | None  # None means that the API server reaches the webhook through the Service.
    address: Address
    certificate_lifetime: int

    @classmethod
    def choose(cls, url: str | None, lifetime: int) -> "WebhookOptions | None":
        """Work out where to serve the webhook. Return None outside a cluster if no URL was given."""
        if not url:
            return cls(None, Address("", _SERVICE_PORT), lifetime) if in_cluster() else None
        address = Address.parse(urlsplit(url).netloc)
        try:
            ipaddress.ip_address(address.host)
        except ValueError:
            # A host name may resolve differently for the API server than for us, so listen on every interface.
            address = address if address.host == "localhost" else address._replace(host="")
        return cls(url, address, lifetime)


@dataclass(frozen=True, slots=True)
class Options:
    prometheus: PrometheusSettings
    interval: int
    step: int
    install: Install
    resizes_per_minute: int
    evictions_per_minute: int
    health_address: Address | None
    metrics_address: Address | None
    webhook: WebhookOptions | None
    log_format: LogFormat
