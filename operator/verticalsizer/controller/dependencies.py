"""The clients, caches and settings that all namespaces share."""

import threading
from dataclasses import dataclass, field

from verticalsizer.api.sizer import Sizer
from verticalsizer.client.api import Api
from verticalsizer.client.install_scope import Install
from verticalsizer.client.lease import Leadership
from verticalsizer.client.node_load_cache import NodeLoadCache
from verticalsizer.client.object_cache import ObjectCache
from verticalsizer.client.snapshot_reader import SnapshotReader
from verticalsizer.client.writer import Writer
from verticalsizer.controller.rate_limit import RateLimit
from verticalsizer.controller.right_of_way import RightOfWay
from verticalsizer.prometheus.client import Prometheus
from verticalsizer.telemetry.metrics import ClusterTotals
from verticalsizer.webhook.cert_rotator import CertRotator


@dataclass(frozen=True, slots=True)
class Dependencies:
    api: Api
    install: Install
    leadership: Leadership
    reader: SnapshotReader
    object_cache: ObjectCache
    node_load_cache: NodeLoadCache
    prometheus: Prometheus
    cert_rotator: CertRotator | None
    resize_rate: RateLimit
    eviction_rate: RateLimit
    right_of_way: RightOfWay
    interval: int
    step: int
    totals: ClusterTotals = field(default_factory=ClusterTotals)
    # Held by a reconcile that uses `fillNode`, so that two of them never hand out the same free node capacity.
    fill_node_lock: threading.Lock = field(default_factory=threading.Lock)

    def writer(self) -> Writer:
        """Return a Writer for one piece of work. It refuses to write if the Lease is lost in the meantime."""
        return Writer(self.api, self.leadership.fence())

    def webhook_serves(self, namespace: str, sizer: Sizer, *, fresh: bool = False) -> bool:
        return self.cert_rotator is not None and self.cert_rotator.is_serving(namespace, sizer, fresh=fresh)
