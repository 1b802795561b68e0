"""The clients, caches and settings that all namespaces share."""

import threading
from dataclasses import dataclass, field

from verticalsizer.client.api import Api
from verticalsizer.client.install_scope import Install
from verticalsizer.client.lease import Leadership
from verticalsizer.client.snapshot_reader import SnapshotReader
from verticalsizer.client.watch_cache import WatchCache
from verticalsizer.client.writer import Writer
from verticalsizer.controller.cert_rotator import CertRotator
from verticalsizer.controller.rate_limit import RateLimit
from verticalsizer.prometheus.client import Prometheus
from verticalsizer.telemetry.metrics import ClusterTotals


@dataclass(frozen=True, slots=True)
class Dependencies:
    api: Api
    install: Install
    leadership: Leadership
    cache: WatchCache
    reader: SnapshotReader
    prometheus: Prometheus
    cert_rotator: CertRotator | None
    resize_rate: RateLimit
    eviction_rate: RateLimit
    interval: int
    step: int
    totals: ClusterTotals = field(default_factory=ClusterTotals)
    # Held by a reconcile that uses `fillNode`, so that two of them never hand out the same free node capacity.
    fill_node_lock: threading.Lock = field(default_factory=threading.Lock)

    def writer(self) -> Writer:
        """Return a Writer for one piece of work. It refuses to write if the Lease is lost in the meantime."""
        return Writer(self.api, self.leadership.fence(), self.cache.note_answer)

    def webhook_serves(self, namespace: str, *, fresh: bool = False) -> bool:
        return self.cert_rotator is not None and self.cert_rotator.is_serving(namespace, fresh=fresh)
