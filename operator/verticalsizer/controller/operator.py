"""Starts the operator's threads, and turns changes in the cluster into queued reconciles."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from verticalsizer.client.api import ApiError
from verticalsizer.client.api_resources import (
    CLUSTER_SIZERS,
    NAMESPACES,
    PODS,
    RECONCILE_TRIGGERS,
    REPORTS,
    ApiResource,
)
from verticalsizer.client.lease import LeadershipLostError
from verticalsizer.client.skip_unreadable import UNREADABLE
from verticalsizer.client.watch import watch
from verticalsizer.controller.cluster_sizers import sync_cluster_sizers
from verticalsizer.controller.dependencies import Dependencies
from verticalsizer.controller.manager import Manager
from verticalsizer.controller.resync import Resync
from verticalsizer.controller.work_queue import WorkQueue
from verticalsizer.kube.container_state import container_states
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.times import MINUTE
from verticalsizer.webhook.pod_admission import PodAdmission

log = logging.getLogger(__name__)


class Operator:
    """Connects the watches, the work queues, the resync, the webhook and the leader election."""

    def __init__(self, deps: Dependencies) -> None:
        self._deps, self._manager, self._stopped = deps, Manager(deps), threading.Event()
        self._cluster_sizers = WorkQueue(self._sync_cluster_sizers, workers=1, rest=min(deps.interval / 2, 2))
        # The OOM kills that have already triggered an urgent reconcile, and when they did.
        self._crashes: dict[object, float] = {}
        self.resync = Resync(deps, self._manager, self._wake_cluster_sizers)
        self.admission = PodAdmission(deps.object_cache, deps.reader, deps.node_load_cache)

    def start(self) -> None:
        deps, install = self._deps, self._deps.install
        self._manager.start()
        self._cluster_sizers.start()
        if deps.cert_rotator:
            deps.cert_rotator.start()
        for resource, scope in ((resource, scope) for resource in RECONCILE_TRIGGERS for scope in install.scopes):
            self._watch(resource.path(scope), partial(self._changed, resource), metadata_only=resource != PODS)
        for resource in () if install.only else (CLUSTER_SIZERS, NAMESPACES):
            self._watch(resource.path(), lambda *_: self._wake_cluster_sizers(), metadata_only=True)
        self.resync.start(self._stopped)
        deps.leadership.start(self._on_elected)

    def stop(self) -> None:
        self._stopped.set()
        self._manager.stop()
        if self._deps.cert_rotator:
            self._deps.cert_rotator.stop()
        self._deps.leadership.release()

    def cached_object_changed(self, resource: ApiResource, body: Json, *, deleted: bool) -> None:
        """Handle a Kopf event for a cached resource: update the object cache, and queue a reconcile."""
        if self._deps.install.covers(namespace := body["metadata"]["namespace"]):
            self._deps.object_cache.note(resource, body, deleted=deleted)
            self._manager.wake(namespace)
            if resource == REPORTS:
                self._wake_cluster_sizers()

    def _watch(self, path: str, on_change: Callable[[str, Json], None], *, metadata_only: bool) -> None:
        arguments = (self._deps.api, path, self._stopped, on_change, self._manager.wake_all)
        threading.Thread(target=watch, args=arguments, kwargs={"metadata_only": metadata_only}, daemon=True).start()

    def _changed(self, resource: ApiResource, kind: str, body: Json) -> None:
        is_urgent = False
        with suppress(*UNREADABLE):  # If the pod cannot be parsed, the reconcile will report that.
            if resource == PODS and kind == "ADDED":
                self.admission.note_created(body)
            is_urgent = resource == PODS and self._is_new_crash(body)
        self._manager.wake(body["metadata"]["namespace"], urgent=is_urgent)

    def _is_new_crash(self, pod: Json) -> bool:
        """Return whether this update shows a recent OOM kill, or the restart after one, for the first time.

        Only those updates are urgent. Other changes to the same pod wait in the queue as usual.
        """
        states, now = tuple(container_states(pod.get("status", {})).values()), time.time()
        if (
            not any(each.was_just_killed(now) for each in states)
            or (key := (pod["metadata"]["uid"], states)) in self._crashes
        ):
            return False
        self._crashes = {each: at for each, at in self._crashes.items() if at > now - MINUTE} | {key: now}
        return True

    def _on_elected(self) -> None:
        if self._deps.cert_rotator:
            self._deps.cert_rotator.wake()
        self._manager.wake_all()
        self._wake_cluster_sizers()

    def _wake_cluster_sizers(self) -> None:
        if self._deps.leadership.is_leader and not self._deps.install.only:
            self._cluster_sizers.request("cluster sizers")

    def _sync_cluster_sizers(self, _: str) -> None:
        try:
            with suppress(LeadershipLostError):
                sync_cluster_sizers(self._deps)
        except ApiError as error:
            log.warning("could not keep the cluster sizers: %s", error)
