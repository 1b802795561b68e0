"""Leader election through a Lease. Only the replica that holds the Lease writes."""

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
from verticalsizer.client.api_resources import LEASES
from verticalsizer.client.install_scope import Install
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.times import parse_time
from verticalsizer.telemetry.metrics import LEADER

log = logging.getLogger(__name__)
_DURATION = 10  # Another replica takes over after this many seconds without a renewal.
_WRITE_DEADLINE = 7  # We stop writing this many seconds after our last renewal, before anyone can take over.
_RENEW, _POLL = 2, 0.5  # Seconds between the leader's renewals, and between a standby's attempts.
# If the Lease's `renewTime` is this many seconds old when we first read it, we take over at once. That time is by the
# holder's clock, which may differ from ours.
_ABANDONED_AFTER = 60


class LeadershipLostError(Exception):
    """This replica has lost the Lease since the current work began."""


class Leadership:
    """Competes for the Lease on a background thread, and knows whether this replica is the leader."""

    def __init__(self, api: Api, install: Install) -> None:
        self._call = partial(api.call, timeout=_RENEW)
        self._name, self._namespace = install.name, install.own_namespace
        self._identity = f"{socket.gethostname()}_{os.getpid()}_{secrets.token_hex(4)}"
        self._until, self._term = float("-inf"), 0
        self._seen = ("", 0.0)  # The Lease's last resource version, and when we first saw that version.
        self._stopped, self._lock = threading.Event(), threading.Lock()
        LEADER.set_function(lambda: self.is_leader)

    @property
    def is_leader(self) -> bool:
        return time.monotonic() < self._until

    def fence(self) -> Callable[[], None]:
        """Return a check to call before each write. It raises `LeadershipLostError` if we may no longer write.

        Once the Lease has lapsed, that check keeps failing, even if we get the Lease back.
        """
        term = self._term

        def check() -> None:
            if not self.is_leader or term != self._term:
                raise LeadershipLostError

        return check

    def start(self, on_gain: Callable[[], None]) -> None:
        """Start to compete for the Lease. `on_gain` is called each time that this replica becomes the leader."""
        threading.Thread(target=self._campaign, args=(on_gain,), daemon=True).start()

    def release(self) -> None:
        """Stop competing, and give up the Lease if we hold it, so that another replica can take over at once."""
        self._stopped.set()
        self._until = float("-inf")
        if self._lock.acquire(timeout=1):
            with suppress(ApiError):
                if (lease := self._read()) and lease["spec"].get("holderIdentity") == self._identity:
                    self._write(lease, "")

    def _campaign(self, on_gain: Callable[[], None]) -> None:
        was_leader = False
        while not self._stopped.is_set():
            began, term = time.monotonic(), self._term
            try:
                with self._lock:
                    holds = self._try_to_hold()
                self._term += holds and not self.is_leader
                self._until = began + _WRITE_DEADLINE if holds and not self._stopped.is_set() else float("-inf")
            except ApiError as error:
                if error.status != HTTPStatus.CONFLICT:
                    log.warning("could not reach the Lease: %s", error)
                    self._stopped.wait(_POLL)
            except Exception:
                log.exception("the election failed")
            if self._term != term:
                log.info("leading, as %s", self._identity)
                on_gain()
            elif was_leader and not self.is_leader:
                log.warning("lost the Lease, and stopped writing")
            was_leader = self.is_leader
            self._stopped.wait(_RENEW if was_leader else _POLL)

    def _try_to_hold(self) -> bool:
        """Create, renew or take over the Lease if we may. Return whether we now hold it."""
        if not (lease := self._read()):
            self._create()
            return True
        holder, version = lease["spec"].get("holderIdentity"), lease["metadata"]["resourceVersion"]
        is_abandoned = not self._seen[0] and time.time() - parse_time(lease["spec"].get("renewTime")) > _ABANDONED_AFTER
        self._seen = self._seen if version == self._seen[0] else (version, time.monotonic())
        if (
            holder not in (None, "", self._identity)
            and not is_abandoned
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
                "POST",
                LEASES.path(self._namespace),
                {"metadata": {"name": self._name}, "spec": _lease_spec(self._identity)},
            )
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND or self._namespace == "default":
                raise
            self._namespace = "default"  # When we run outside a cluster, our own namespace may not exist.
            raise ApiError(HTTPStatus.CONFLICT, str(error)) from error

    def _write(self, lease: Json, holder: str) -> None:
        self._call("PUT", LEASES.path(self._namespace, self._name), {**lease, "spec": _lease_spec(holder)})


def _lease_spec(holder: str) -> Json:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return {"holderIdentity": holder, "leaseDurationSeconds": _DURATION, "renewTime": now}
