"""The pass over one namespace: snapshot, estimate, plan, apply, status."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from http import HTTPStatus

from verticalsizer.cluster.api import ApiError
from verticalsizer.cluster.reader import Reader
from verticalsizer.cluster.writer import Writer
from verticalsizer.controller.backoff import Backoff
from verticalsizer.history.prometheus import HistoryError
from verticalsizer.history.store import History
from verticalsizer.model.pod import Ref
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizer import Sizer
from verticalsizer.model.sizes import Json
from verticalsizer.report.conditions import Condition, when_failed, when_planned
from verticalsizer.report.status import status_update
from verticalsizer.report.wording import count, describe_change
from verticalsizer.report.workloads import marked_stale, workload_entries
from verticalsizer.sizing.groups import Selection, select
from verticalsizer.sizing.plan import Plan, Resize, plan

log = logging.getLogger(__name__)
_OVERTAKEN = (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT)  # the change that did it wakes the namespace again


class NamespaceLoop:
    """It remembers only caches and back-off, so the process can be killed at any moment."""

    def __init__(self, name: str, reader: Reader, writer: Writer, history: History, backoff: Backoff) -> None:
        self._name, self._reader, self._writer, self._history, self._backoff = name, reader, writer, history, backoff

    def run_pass(self) -> None:
        sizers = self._reader.sizers(self._name)
        if not sizers:
            return
        try:
            selection, made = self._plan(sizers)
        except HistoryError as error:
            self._report_failure(sizers, error.cause)
        except ApiError as error:
            self._report_failure(sizers, Cause(Reason.CLUSTER_ERROR, f"Could not read the namespace: {error}"))
        except Exception as error:
            log.exception("%s: planning failed", self._name)
            self._report_failure(sizers, _internal_error("this namespace", error))
        else:
            refusals = self._apply(made.resizes)
            for sizer in sizers:
                self._report(sizer, selection, made, refusals)

    def _plan(self, sizers: tuple[Sizer, ...]) -> tuple[Selection, Plan]:
        snapshot, now = self._reader.snapshot(self._name, sizers), time.time()
        selection = select(snapshot)
        usage = self._history.usage(snapshot, selection.lookbacks, now)
        resting = self._backoff.resting(snapshot.pods, {(s.uid, s.generation) for s in sizers}, now)
        made = plan(snapshot, selection.groups, usage, now, resting)
        self._history.reload_later((w.group.workload for w in made.workloads if w.lacks_history), now)
        for group, error in made.failures:
            log.error("%s: could not plan %s", self._name, group.workload, exc_info=error)
        return selection, made

    def _apply(self, resizes: Sequence[Resize]) -> dict[str, Cause]:
        """Returns the refusals, by pod name."""
        refusals: dict[str, Cause] = {}
        done: dict[tuple[str, Ref], list[Resize]] = {}
        for resize in resizes:
            pod, sizer = resize.pod, resize.group.sizer
            try:
                self._writer.resize(self._name, pod, resize.sizes)
            except ApiError as error:
                if error.status in _OVERTAKEN:
                    continue
                refusals[pod.name] = Cause(
                    Reason.RESIZE_REFUSED, f"the resize failed, and will be tried again: {error}"
                )
                self._announce(resize, Reason.RESIZE_REFUSED, str(error), warning=True)
            else:
                done.setdefault((sizer.name, resize.group.workload), []).append(resize)
                self._announce(resize, "Resized", describe_change(pod.sizes, resize.sizes))
            self._backoff.record(pod, (sizer.uid, sizer.generation), resize.sizes, refusals.get(pod.name), time.time())
        for (_, workload), (first, *others) in done.items():
            message = f"{count(1 + len(others), 'pod')} of {workload}: {describe_change(first.pod.sizes, first.sizes)}"
            self._writer.event(self._name, first.group.sizer, "Resized", message)
        return refusals

    def _announce(self, resize: Resize, reason: str, message: str, *, warning: bool = False) -> None:
        log.log(
            logging.WARNING if warning else logging.INFO, "%s/%s %s: %s", self._name, resize.pod.name, reason, message
        )
        text = f"VerticalSizer {resize.group.sizer.name}: {message}"
        self._writer.event(self._name, resize.pod, reason, text, warning=warning)

    def _report(self, sizer: Sizer, selection: Selection, made: Plan, refusals: dict[str, Cause]) -> None:
        if not sizer.spec:
            self._report_failure([sizer], Cause(Reason.INVALID_SPEC, sizer.problem))
            return
        plans = [
            replace(w, holds={pod: refusals.get(pod, hold) for pod, hold in w.holds.items()})
            for w in made.workloads
            if w.group.sizer is sizer
        ]
        failures = [_internal_error(group.workload, error) for group, error in made.failures if group.sizer is sizer]
        conditions = when_planned(sizer, plans, selection.lost.get(sizer.name, {}), failures)
        self._write_status(sizer, conditions, workload_entries(plans, sizer.status.get("workloads", ())))

    def _report_failure(self, sizers: Sequence[Sizer], cause: Cause) -> None:
        for sizer in sizers:
            own = cause if sizer.spec else Cause(Reason.INVALID_SPEC, sizer.problem)
            if self._write_status(sizer, when_failed(own), marked_stale(sizer.status.get("workloads", ()))):
                log.warning("%s/%s %s: %s", self._name, sizer.name, *own)

    def _write_status(self, sizer: Sizer, conditions: Sequence[Condition], workloads: Sequence[Json]) -> bool:
        status = status_update(sizer, conditions, workloads, time.time())
        if status:
            try:
                self._writer.status(self._name, sizer, status)
            except ApiError as error:
                if error.status not in _OVERTAKEN:
                    log.warning("%s/%s: could not write status: %s", self._name, sizer.name, error)
        return status is not None


def _internal_error(subject: object, error: Exception) -> Cause:
    return Cause(Reason.INTERNAL_ERROR, f"Planning {subject} failed ({type(error).__name__}). See the operator's log.")
