"""What all namespaces share."""

import threading
from dataclasses import dataclass, field

from verticalsizer.cluster.neighbours import Neighbourhood
from verticalsizer.cluster.reader import Reader
from verticalsizer.cluster.writer import Writer
from verticalsizer.history.prometheus import Prometheus
from verticalsizer.model.sizer import Sizer
from verticalsizer.webhook.keeper import Keeper


@dataclass(frozen=True, slots=True)
class Services:
    reader: Reader
    writer: Writer
    neighbourhood: Neighbourhood
    prometheus: Prometheus
    keeper: Keeper | None
    interval: int
    step: int
    filling: threading.Lock = field(default_factory=threading.Lock)  # so that two passes never take the same free room

    def webhook_serves(self, namespace: str, sizer: Sizer, *, fresh: bool = False) -> bool:
        return self.keeper is not None and self.keeper.is_serving(namespace, sizer, fresh=fresh)
