"""What all namespaces share."""

import threading
from dataclasses import dataclass, field

from verticalsizer.cluster.api import Api
from verticalsizer.cluster.install import Install
from verticalsizer.cluster.lease import Leadership
from verticalsizer.cluster.mirror import Mirror
from verticalsizer.cluster.neighbours import Neighbourhood
from verticalsizer.cluster.reader import Reader
from verticalsizer.cluster.writer import Writer
from verticalsizer.controller.rates import Rate
from verticalsizer.controller.right_of_way import RightOfWay
from verticalsizer.history.prometheus import Prometheus
from verticalsizer.model.sizer import Sizer
from verticalsizer.telemetry.metrics import FleetTotals
from verticalsizer.webhook.keeper import Keeper


@dataclass(frozen=True, slots=True)
class Services:
    api: Api
    install: Install
    leadership: Leadership
    reader: Reader
    mirror: Mirror
    neighbourhood: Neighbourhood
    prometheus: Prometheus
    keeper: Keeper | None
    resize_rate: Rate
    eviction_rate: Rate
    right_of_way: RightOfWay
    interval: int
    step: int
    totals: FleetTotals = field(default_factory=FleetTotals)
    filling: threading.Lock = field(default_factory=threading.Lock)  # so that two passes never take the same free room

    def writer(self) -> Writer:
        """For one piece of work, which it stops if the Lease is lost meanwhile."""
        return Writer(self.api, self.leadership.fence())

    def webhook_serves(self, namespace: str, sizer: Sizer, *, fresh: bool = False) -> bool:
        return self.keeper is not None and self.keeper.is_serving(namespace, sizer, fresh=fresh)
