"""Keeps the webhook registered, renews its certificate, and checks whether the API server can reach it."""

import logging
import socket
import threading
import time
from collections.abc import Callable
from http import HTTPStatus
from urllib.parse import urlsplit

from verticalsizer.client.api import Api, ApiError
from verticalsizer.client.expiring_value import ExpiringValue
from verticalsizer.client.install_scope import Install
from verticalsizer.client.lease import Leadership
from verticalsizer.client.webhook_registration import Registration
from verticalsizer.telemetry.metrics import UNREACHABLE
from verticalsizer.webhook.certificate import ServingCertificate, merged_bundle
from verticalsizer.webhook.messages import Identity

log = logging.getLogger(__name__)
_MAX_PROBE_AGE = 10  # Seconds for which the result of a reachability probe is reused.


class CertRotator:
    """Owns this process's serving certificate, and keeps it in the webhook configuration's `caBundle`.

    `url` is where the API server reaches the webhook, or None if it goes through the install's Service. `serve`
    hands the webhook its certificate and its secret, at first and after each change.
    """

    def __init__(
        self,
        api: Api,
        install: Install,
        leadership: Leadership,
        url: str | None,
        lifetime: int,
        interval: int,
        serve: Callable[[Identity], None],
    ) -> None:
        self._install, self._leadership, self._url = install, leadership, url
        self._lifetime, self._serve, self._period = lifetime, serve, min(interval, lifetime / 10)
        self._host = urlsplit(url or "").hostname or f"{install.name}.{install.own_namespace}.svc"
        self._holder = f"{socket.gethostname()} {url}"
        self._registration = Registration(api, install, url)

        self._woken = threading.Event()
        self._probe: ExpiringValue[bool] = ExpiringValue(min(interval, _MAX_PROBE_AGE))
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run_until_stopped, daemon=True)

        self._served = ServingCertificate.issue(self._host, self._holder, lifetime, time.time())
        self._next: ServingCertificate | None = None
        self._trusted_since = float("inf")  # When the next certificate was added to the `caBundle`.
        self._identity: Identity | None = None
        self._announce_identity()

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Stop the background thread, and unregister the webhook if it is served at a URL.

        Nothing will answer at that URL once this process exits. A webhook behind a Service stays registered, because
        the Service outlives this process and another replica will answer behind it.
        """
        self._stopped.set()
        self._woken.set()
        if self._url:
            self._thread.join(2)
            try:
                self._registration.withdraw()
            except ApiError as error:
                log.warning("could not withdraw the webhook: %s", error)

    def wake(self) -> None:
        """Check the registration and the certificate now, instead of at the end of the current period."""
        self._woken.set()

    def is_serving(self, namespace: str, *, fresh: bool = False) -> bool:
        """Return whether the API server calls our webhook for this namespace.

        A recent result is reused unless `fresh` is set.
        """
        if namespace in self._install.ignored_namespaces:
            return False
        try:
            is_serving = self._probe.get(lambda: self._registration.is_serving(namespace), fresh=fresh)
        except ApiError:
            return False
        UNREACHABLE.set(not is_serving)
        return is_serving

    def _run_until_stopped(self) -> None:
        while not self._stopped.is_set():
            try:
                self._renew_and_register(time.time())
            except ApiError as error:
                if error.status != HTTPStatus.FORBIDDEN:
                    if error.status != HTTPStatus.CONFLICT:  # A conflict with another replica's write is normal.
                        log.warning("could not register the webhook: %s", error)
                    self._stopped.wait(1)
                    continue
                log.warning("could not register the webhook. Apply the chart or deploy/ again: %s", error)
            except Exception:
                log.exception("could not register the webhook")
            self._woken.wait(self._period)
            self._woken.clear()

    def _renew_and_register(self, now: float) -> None:
        """Rotate the certificate if it is due, and bring the webhook configuration up to date.

        The next certificate is issued and added to the `caBundle` half-way through the lifetime. It is served only a
        sixth of the lifetime later, so that every API server has had time to trust it.
        """
        if self._next and now - self._trusted_since > self._lifetime / 6:
            self._served, self._next, self._trusted_since = self._next, None, float("inf")
            log.info("renewed the webhook's certificate")
        if not self._next and now - self._served.issued > self._lifetime / 2:
            self._next = ServingCertificate.issue(self._host, self._holder, self._lifetime, now)

        own = [self._served, *([self._next] if self._next else [])]
        try:
            self._registration.ensure(
                lambda known: merged_bundle(known, own, now), is_leader=self._leadership.is_leader
            )
        finally:
            self._announce_identity()
        if self._next:
            self._trusted_since = min(self._trusted_since, now)

    def _announce_identity(self) -> None:
        if (identity := Identity(self._served.pem, self._registration.secret)) != self._identity:
            self._identity = identity
            self._serve(identity)
