"""Keeps the webhook registered, renews its certificate, and knows whether the API server reaches it."""

import logging
import ssl
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

from verticalsizer.cluster.api import Api, ApiError
from verticalsizer.cluster.cache import Cached
from verticalsizer.cluster.registration import Endpoint, Registration
from verticalsizer.cluster.resources import WEBHOOK_NAME
from verticalsizer.model.sizer import Sizer
from verticalsizer.webhook.certificate import Identity, merged_bundle

log = logging.getLogger(__name__)
_PROBE_AGE = 10  # seconds


class Keeper:
    def __init__(self, api: Api, endpoint: Endpoint, lifetime: int, interval: int, directory: Path) -> None:
        self._endpoint, self._lifetime, self._directory = endpoint, lifetime, directory
        self._period = min(interval, lifetime / 10)
        self._host = urlsplit(endpoint.url or "").hostname or f"{WEBHOOK_NAME}.{endpoint.own_namespace}.svc"
        self._registration = Registration(api, endpoint)
        self._probe: Cached[bool] = Cached(min(interval, _PROBE_AGE))
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._keep, daemon=True)
        self._served = Identity.issue(self._host, lifetime, time.time())
        self._next: Identity | None = None
        self._trusted_since = float("inf")  # when the next one was published
        self.first_pem = directory / "first.pem"  # Kopf wants a file, and restarts its server if that changes
        self._current = self.context = _context_for(self._served, self.first_pem)
        # Each handshake picks up the newest certificate, so a renewal closes no connection.
        self.context.sni_callback = lambda connection, *_: setattr(connection, "context", self._current)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """A Service outlives this process, and another will answer behind it. A URL does not."""
        self._stopped.set()
        if self._endpoint.url:
            self._thread.join(2)
            try:
                self._registration.withdraw()
            except ApiError as error:
                log.warning("could not withdraw the webhook: %s", error)

    def is_serving(self, namespace: str, sizer: Sizer, *, fresh: bool = False) -> bool:
        if namespace in self._endpoint.unseen_namespaces:
            return False
        try:
            return self._probe.get(lambda: self._registration.is_serving(namespace, sizer), fresh=fresh)
        except ApiError:
            return False

    def _keep(self) -> None:
        while not self._stopped.is_set():
            try:
                self._renew_and_register(time.time())
            except ApiError as error:
                log.warning("could not register the webhook: %s", error)
            self._stopped.wait(self._period)

    def _renew_and_register(self, now: float) -> None:
        """The next certificate is served only once every API server has had time to trust it."""
        if self._next and now - self._trusted_since > self._lifetime / 6:
            self._current = _context_for(self._next, self._directory / "renewed.pem")
            self._served, self._next, self._trusted_since = self._next, None, float("inf")
            log.info("renewed the webhook's certificate")
        if not self._next and now - self._served.issued > self._lifetime / 2:
            self._next = Identity.issue(self._host, self._lifetime, now)
        own = [self._served, *([self._next] if self._next else [])]
        self._registration.ensure(lambda bundle: merged_bundle(bundle, own, now))
        if self._next:
            self._trusted_since = min(self._trusted_since, now)


def _context_for(identity: Identity, path: Path) -> ssl.SSLContext:
    path.write_bytes(identity.pem)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(path)
    return context
