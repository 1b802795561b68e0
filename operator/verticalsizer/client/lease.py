"""The Lease that picks the one replica that writes."""

import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus

from verticalsizer.client.api import Api, ApiError
from verticalsizer.client.install import Install
from verticalsizer.client.resources import LEASES
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.times import parse_time
from verticalsizer.telemetry.metrics import LEADER

log = logging.getLogger(__name__)
_DURATION = 10  # seconds without a renewal after which another replica takes over
_TRUSTED = 7  # seconds after a renewal for which we write
_RENEW, _POLL = 2, 0.5
_LONG_DEAD = 60  # seconds by the holder's clock, which may differ from ours


class LeadershipLostError(Exception):
    """The Lease was lost since this work began."""


class Leadership:
    def __init__(self, api: Api, install: Install) -> None:
        self._call = partial(api.call, timeout=_RENEW)
        self._name, self._namespace = install.name, install.own_namespace
        self._identity = f"{socket.gethostname()}_{os.getpid()}_{secrets.token_hex(4)}"
        self._until, self._term = float("-inf"), 0
        self._seen = ("", 0.0)  # the Lease's version, and since when
        self._stopped, self._lock = threading.Event(), threading.Lock()
        LEADER.set_function(lambda: self.is_leader)

    @property
    def is_leader(self) -> bool:
        return time.monotonic() < self._until

    def fence(self) -> Callable[[], None]:
        """To call before each write. It fails for good once the Lease has lapsed, even if we get it back."""
        term = self._term

        def check() -> None:
            if not self.is_leader or term != self._term:
                raise LeadershipLostError

        return check

    def start(self, on_gain: Callable[[], None]) -> None:
        threading.Thread(target=self._campaign, args=(on_gain,), daemon=True).start()

    def release(self) -> None:
        self._stopped.set()
        self._until = float("-inf")
        if self._lock.acquire(timeout=1):
            with suppress(ApiError):
                if (lease := self._read()) and lease["spec"].get("holderIdentity") == self._identity:
                    self._write(lease, "")

    def _campaign(self, on_gain: Callable[[], None]) -> None:
        led = False
        while not self._stopped.is_set():
            began, term = time.monotonic(), self._term
            try:
                with self._lock:
                    holds = self._try()
                self._term += holds and not self.is_leader
                self._until = began + _TRUSTED if holds and not self._stopped.is_set() else float("-inf")
            except ApiError as error:
                if error.status != HTTPStatus.CONFLICT:
                    log.warning("could not reach the Lease: %s", error)
                    self._stopped.wait(_POLL)
            except Exception:
                log.exception("the election failed")
            if self._term != term:
                log.info("leading, as %s", self._identity)
                on_gain()
            elif led and not self.is_leader:
                log.warning("lost the Lease, and stopped writing")
            led = self.is_leader
            self._stopped.wait(_RENEW if led else _POLL)

    def _try(self) -> bool:
        if not (lease := self._read()):
            self._create()
            return True
        holder, version = lease["spec"].get("holderIdentity"), lease["metadata"]["resourceVersion"]
        is_long_dead = not self._seen[0] and time.time() - parse_time(lease["spec"].get("renewTime")) > _LONG_DEAD
        self._seen = self._seen if version == self._seen[0] else (version, time.monotonic())
        if (
            holder not in (None, "", self._identity)
            and not is_long_dead
            and time.monotonic() - self._seen[1] < _DURATION
        ):
            return False
        self._write(lease, self._identity)
        return True

    def _read(self) -> Json | None:
        try:
            return self._call("GET", LEASES.path(self._namespace, self._name))
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            return None

    def _create(self) -> None:
        try:
            self._call(
                "POST", LEASES.path(self._namespace), {"metadata": {"name": self._name}, "spec": _held(self._identity)}
            )
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND or self._namespace == "default":
                raise
            self._namespace = "default"  # outside a cluster, there may be no namespace of our own
            raise ApiError(HTTPStatus.CONFLICT, str(error)) from error

    def _write(self, lease: Json, holder: str) -> None:
        self._call("PUT", LEASES.path(self._namespace, self._name), {**lease, "spec": _held(holder)})


def _held(holder: str) -> Json:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return {"holderIdentity": holder, "leaseDurationSeconds": _DURATION, "renewTime": now}
