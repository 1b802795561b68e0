"""Runs the periodic resync once per interval, and tells the health probe whether the operator is stuck."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from verticalsizer.client.api import ApiError
from verticalsizer.controller.dependencies import Dependencies
from verticalsizer.controller.manager import Manager
from verticalsizer.kube.times import MINUTE
from verticalsizer.telemetry.metrics import RESYNCS

log = logging.getLogger(__name__)
_STUCK_AFTER = 10  # This many intervals, or this many minutes if an interval is longer than a minute.


class Resync:
    def __init__(self, deps: Dependencies, manager: Manager, after_each: Callable[[], None]) -> None:
        self._deps, self._manager, self._after_each = deps, manager, after_each
        self._resynced_at = time.monotonic()
        self._vertical_scalers: Mapping[str, object] = {}

    def start(self, stopped: threading.Event) -> None:
        threading.Thread(target=self._resync_until, args=(stopped,), daemon=True).start()

    def why_stuck(self) -> str | None:
        """Return a message if resyncs have stopped or a reconcile has run for too long. Otherwise return None."""
        interval = self._deps.interval
        allowed = interval + _STUCK_AFTER * min(interval, MINUTE)
        if (idle := time.monotonic() - self._resynced_at) > allowed:
            return f"no sweep has ended for {idle:.0f}s"
        if (busy := self._manager.longest_reconcile()) > allowed:
            return f"a reconcile has run for {busy:.0f}s"
        return None

    def _resync_until(self, stopped: threading.Event) -> None:
        with suppress(ApiError):
            self._deps.reader.nodes()
        while not stopped.wait(self._deps.interval):
            try:
                self._resync()
            except ApiError as error:
                log.warning("could not sweep: %s", error)
            except Exception:
                log.exception("the sweep failed")
                continue
            self._resynced_at = time.monotonic()

    def _resync(self) -> None:
        self._deps.reader.nodes()  # Refresh the cached nodes here, so that no admission has to wait for them.
        for namespace in self._deps.object_cache.refresh():
            self._manager.wake(namespace)
        self._manager.resync()
        self._after_each()
        RESYNCS.inc()
        if self._deps.leadership.is_leader:
            self._notice_vertical_scalers()

    def _notice_vertical_scalers(self) -> None:
        """Queue a reconcile of each namespace whose VerticalPodAutoscalers have changed.

        They are polled instead of watched, because their CRD may be installed or removed at any time.
        """
        before, now = self._vertical_scalers, self._deps.reader.vertical_scalers(fresh=True)
        self._vertical_scalers = now
        for namespace in before.keys() | now.keys():
            if before.get(namespace) != now.get(namespace):
                self._manager.wake(namespace)
