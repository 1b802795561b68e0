"""The operator's own threads: the Lease, the sweep, and what wakes a namespace."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from verticalsizer.cluster.api import ApiError
from verticalsizer.cluster.lease import DeposedError
from verticalsizer.cluster.resources import CLUSTER_SIZERS, NAMESPACES, PODS, REPORTS, WAKING, ApiResource
from verticalsizer.cluster.watch import watch
from verticalsizer.controller.delegation import delegate
from verticalsizer.controller.fleet import Fleet
from verticalsizer.controller.queue import WorkQueue
from verticalsizer.controller.services import Services
from verticalsizer.model.clock import MINUTE
from verticalsizer.model.container_state import container_states
from verticalsizer.model.sizes import Json
from verticalsizer.telemetry.metrics import SWEEPS
from verticalsizer.webhook.pods import PodAdmission

log = logging.getLogger(__name__)
_STUCK_AFTER = 10  # intervals, and minutes at most


class Operator:
    def __init__(self, services: Services) -> None:
        self._services, self._fleet, self._stopped = services, Fleet(services), threading.Event()
        self._delegation = WorkQueue(self._delegate, workers=1, rest=min(services.interval / 2, 2))
        self._swept_at = time.monotonic()
        self.admission = PodAdmission(services.mirror, services.reader, services.neighbourhood)

    def start(self) -> None:
        services, install = self._services, self._services.install
        self._fleet.start()
        self._delegation.start()
        if services.keeper:
            services.keeper.start()
        for resource, scope in ((resource, scope) for resource in WAKING for scope in install.scopes):
            self._watch(resource.path(scope), partial(self._changed, resource), metadata_only=resource != PODS)
        for resource in () if install.only else (CLUSTER_SIZERS, NAMESPACES):
            self._watch(resource.path(), lambda *_: self._wake_delegation(), metadata_only=True)
        threading.Thread(target=self._sweep_forever, daemon=True).start()
        services.leadership.start(self._lead)

    def stop(self) -> None:
        self._stopped.set()
        self._fleet.stop()
        if self._services.keeper:
            self._services.keeper.stop()
        self._services.leadership.release()

    def mirrored_changed(self, resource: ApiResource, body: Json, *, deleted: bool) -> None:
        if self._services.install.covers(namespace := body["metadata"]["namespace"]):
            self._services.mirror.note(resource, body, deleted=deleted)
            self._fleet.wake(namespace)
            if resource == REPORTS:
                self._wake_delegation()

    def why_stuck(self) -> str | None:
        interval = self._services.interval
        allowed = interval + min(_STUCK_AFTER * interval, _STUCK_AFTER * MINUTE)
        if (idle := time.monotonic() - self._swept_at) > allowed:
            return f"no sweep has ended for {idle:.0f}s"
        if (busy := self._fleet.longest_pass()) > allowed:
            return f"a pass has run for {busy:.0f}s"
        return None

    def _watch(self, path: str, on_change: Callable[[str, Json], None], *, metadata_only: bool) -> None:
        arguments = (self._services.api, path, self._stopped, on_change, self._fleet.wake_all)
        threading.Thread(target=watch, args=arguments, kwargs={"metadata_only": metadata_only}, daemon=True).start()

    def _changed(self, resource: ApiResource, kind: str, body: Json) -> None:
        if resource == PODS and kind == "ADDED":
            self.admission.note_created(body)
        states = container_states(body.get("status", {})).values()
        self._fleet.wake(
            body["metadata"]["namespace"], urgent=any(each.was_just_killed(time.time()) for each in states)
        )

    def _lead(self) -> None:
        if self._services.keeper:
            self._services.keeper.wake()
        self._fleet.wake_all()
        self._wake_delegation()

    def _wake_delegation(self) -> None:
        if self._services.leadership.is_leader and not self._services.install.only:
            self._delegation.request("cluster sizers")

    def _delegate(self, _: str) -> None:
        try:
            with suppress(DeposedError):
                delegate(self._services)
        except ApiError as error:
            log.warning("could not read the cluster sizers: %s", error)

    def _sweep_forever(self) -> None:
        while not self._stopped.wait(self._services.interval):
            try:
                for namespace in self._services.mirror.refresh():
                    self._fleet.wake(namespace)
                self._fleet.sweep()
                self._wake_delegation()
                SWEEPS.inc()
            except ApiError as error:
                log.warning("could not sweep: %s", error)
            except Exception:
                log.exception("the sweep failed")
                continue
            self._swept_at = time.monotonic()
