"""Starts the operator's threads, and turns changes in the cluster into work."""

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
from verticalsizer.controller.sweeper import Sweeper
from verticalsizer.model.clock import MINUTE
from verticalsizer.model.container_state import container_states
from verticalsizer.model.sizes import Json
from verticalsizer.model.stored import UNREADABLE
from verticalsizer.webhook.pods import PodAdmission

log = logging.getLogger(__name__)


class Operator:
    def __init__(self, services: Services) -> None:
        self._services, self._fleet, self._stopped = services, Fleet(services), threading.Event()
        self._delegation = WorkQueue(self._delegate, workers=1, rest=min(services.interval / 2, 2))
        self._crashes: dict[object, float] = {}  # those that have had their urgent pass, and when
        self.sweeper = Sweeper(services, self._fleet, self._wake_delegation)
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
        self.sweeper.start(self._stopped)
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

    def _watch(self, path: str, on_change: Callable[[str, Json], None], *, metadata_only: bool) -> None:
        arguments = (self._services.api, path, self._stopped, on_change, self._fleet.wake_all)
        threading.Thread(target=watch, args=arguments, kwargs={"metadata_only": metadata_only}, daemon=True).start()

    def _changed(self, resource: ApiResource, kind: str, body: Json) -> None:
        is_urgent = False
        with suppress(*UNREADABLE):  # the pass will name the pod that it cannot read
            if resource == PODS and kind == "ADDED":
                self.admission.note_created(body)
            is_urgent = resource == PODS and self._is_new_crash(body)
        self._fleet.wake(body["metadata"]["namespace"], urgent=is_urgent)

    def _is_new_crash(self, pod: Json) -> bool:
        """An OOM kill, or the start that follows one. Other changes to that pod take their turn."""
        states, now = tuple(container_states(pod.get("status", {})).values()), time.time()
        if (
            not any(each.was_just_killed(now) for each in states)
            or (key := (pod["metadata"]["uid"], states)) in self._crashes
        ):
            return False
        self._crashes = {each: at for each, at in self._crashes.items() if at > now - MINUTE} | {key: now}
        return True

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
            log.warning("could not keep the cluster sizers: %s", error)
