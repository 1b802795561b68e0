"""What the operator is started with."""

import ipaddress
import socket
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlsplit

from verticalsizer.client.api import in_cluster
from verticalsizer.client.install import Install
from verticalsizer.prometheus.settings import PrometheusSettings

_SERVICE_PORT = 10250  # the Service's target. It is the kubelet's too, so a managed control plane's firewall is open


class Address(NamedTuple):
    host: str  # empty for every interface
    port: int

    @classmethod
    def parse(cls, written: str) -> "Address":
        parts = urlsplit(f"//{written}")
        return cls(parts.hostname or "", parts.port or 443)

    def check(self) -> None:
        """Kopf would fail later with a traceback, or share the port with whoever has it."""
        try:
            socket.create_server(self, family=socket.AF_INET6 if ":" in self.host else socket.AF_INET).close()
        except OSError as error:
            raise OSError(f"cannot listen on {self}: {error.strerror}") from error

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host or '0.0.0.0'}:{self.port}"


@dataclass(frozen=True, slots=True)
class WebhookOptions:
    url: str | None  # or else the Service
    address: Address
    certificate_lifetime: int

    @classmethod
    def choose(cls, url: str | None, lifetime: int) -> "WebhookOptions | None":
        if not url:
            return cls(None, Address("", _SERVICE_PORT), lifetime) if in_cluster() else None
        address = Address.parse(urlsplit(url).netloc)
        try:
            ipaddress.ip_address(address.host)
        except ValueError:  # a name may mean another address to the API server than to us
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
