"""Starts and stops the operator's parts in the right order."""

import logging
import threading

from verticalsizer.controller.admission_process import AdmissionProcess
from verticalsizer.controller.dependencies import Dependencies
from verticalsizer.controller.manager import Manager

log = logging.getLogger(__name__)


class Operator:
    def __init__(self, deps: Dependencies, admission: AdmissionProcess | None) -> None:
        self._deps, self._admission, self._stopped = deps, admission, threading.Event()
        self.manager = Manager(deps)

    def start(self) -> None:
        self._deps.cache.start(self._stopped)
        self.manager.start()
        if self._admission:
            self._admission.start()
        threading.Thread(target=self._start_once_listed, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self.manager.stop()
        if self._deps.cert_rotator:
            self._deps.cert_rotator.stop()
        self._deps.leadership.release()
        if self._admission:
            self._admission.stop()

    def _start_once_listed(self) -> None:
        """A replica competes for the Lease only once it knows the cluster, so that it can act as soon as it leads."""
        self._deps.cache.wait_until_listed()
        if self._admission and self._deps.cert_rotator:
            self._admission.wait_until_listening()
            self._deps.cert_rotator.start()
        log.info("started")
        self._deps.leadership.start(self._on_elected)

    def _on_elected(self) -> None:
        if self._deps.cert_rotator:
            self._deps.cert_rotator.wake()
        self.manager.wake_all()
