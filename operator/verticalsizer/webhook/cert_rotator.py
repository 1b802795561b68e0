"""Keeps the webhook registered, renews its certificate, and knows whether the API server reaches it."""

import logging
import socket
import ssl
import threading
import time
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

from verticalsizer.api.sizer import Sizer
from verticalsizer.client.api import Api, ApiError
from verticalsizer.client.expiring_value import ExpiringValue
from verticalsizer.client.install import Install
from verticalsizer.client.lease import Leadership
from verticalsizer.client.webhook_registration import Registration
from verticalsizer.telemetry.metrics import UNREACHABLE
from verticalsizer.webhook.certificate import Identity, merged_bundle

log = logging.getLogger(__name__)
_PROBE_AGE = 10  # seconds


class CertRotator:
    def __init__(
        self,
        api: Api,
        install: Install,
        leadership: Leadership,
        url: str | None,
        lifetime: int,
        interval: int,
        directory: Path,
    ) -> None:
        self._install, self._leadership, self._url = install, leadership, url
        self._lifetime, self._directory, self._period = lifetime, directory, min(interval, lifetime / 10)
        self._host = urlsplit(url or "").hostname or f"{install.name}.{install.own_namespace}.svc"
        self._holder = f"{socket.gethostname()} {url}"
        self._registration = Registration(api, install, url)
        self._woken = threading.Event()
        self._probe: ExpiringValue[bool] = ExpiringValue(min(interval, _PROBE_AGE))
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._keep, daemon=True)
        self._served = Identity.issue(self._host, self._holder, lifetime, time.time())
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
        self._woken.set()
        if self._url:
            self._thread.join(2)
            try:
                self._registration.withdraw()
            except ApiError as error:
                log.warning("could not withdraw the webhook: %s", error)

    def wake(self) -> None:
        self._woken.set()

    def is_serving(self, namespace: str, sizer: Sizer, *, fresh: bool = False) -> bool:
        if namespace in self._install.unseen:
            return False
        try:
            is_serving = self._probe.get(lambda: self._registration.is_serving(namespace, sizer), fresh=fresh)
        except ApiError:
            return False
        UNREACHABLE.set(not is_serving)
        return is_serving

    def _keep(self) -> None:
        while not self._stopped.is_set():
            try:
                self._renew_and_register(time.time())
            except ApiError as error:
                if error.status != HTTPStatus.FORBIDDEN:
                    if error.status != HTTPStatus.CONFLICT:  # with the other replica
                        log.warning("could not register the webhook: %s", error)
                    self._stopped.wait(1)
                    continue
                log.warning("could not register the webhook. Apply the chart or deploy/ again: %s", error)
            except Exception:
                log.exception("could not register the webhook")
            self._woken.wait(self._period)
            self._woken.clear()

    def _renew_and_register(self, now: float) -> None:
        """The next certificate is served only once every API server has had time to trust it."""
        if self._next and now - self._trusted_since > self._lifetime / 6:
            self._current = _context_for(self._next, self._directory / "renewed.pem")
            self._served, self._next, self._trusted_since = self._next, None, float("inf")
            log.info("renewed the webhook's certificate")
        if not self._next and now - self._served.issued > self._lifetime / 2:
            self._next = Identity.issue(self._host, self._holder, self._lifetime, now)
        own = [self._served, *([self._next] if self._next else [])]
        self._registration.ensure(lambda bundle: merged_bundle(bundle, own, now), is_leader=self._leadership.is_leader)
        if self._next:
            self._trusted_since = min(self._trusted_since, now)


def _context_for(identity: Identity, path: Path) -> ssl.SSLContext:
    path.write_bytes(identity.pem)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(path)
    return context
