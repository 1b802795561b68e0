"""The pass over one namespace: snapshot, estimate, plan, apply, status."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace

from verticalsizer.cluster.api import ApiError
from verticalsizer.controller.apply import OVERTAKEN, Applier
from verticalsizer.controller.services import Services
from verticalsizer.history.prometheus import HistoryError
from verticalsizer.history.store import History
from verticalsizer.model.moment import Moment
from verticalsizer.model.pod import Ref
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizer import Sizer
from verticalsizer.model.sizes import Json
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.usage import WorkloadUsage
from verticalsizer.report.status import failed_status, internal_error, planned_status
from verticalsizer.sizing.groups import Selection, select
from verticalsizer.sizing.plan import Plan, WorkloadPlan, plan
from verticalsizer.sizing.sharing.interest import nodes_of_interest

log = logging.getLogger(__name__)


class NamespaceLoop:
    """It remembers only caches and back-off, so the process can be killed at any moment."""

    def __init__(self, name: str, services: Services) -> None:
        self._name, self._services = name, services
        self._history = History(services.prometheus, services.step, services.interval)
        self._applier = Applier(name, services)
        self._round_began = float("-inf")

    def run_pass(self) -> None:
        sizers = self._services.reader.sizers(self._name)
        if not sizers:
            return
        try:
            self._run(sizers)
        except ApiError as error:
            self._report_failure(sizers, Cause(Reason.CLUSTER_ERROR, f"Could not read the namespace: {error}"))
        except Exception as error:
            log.exception("%s: the pass failed", self._name)
            self._report_failure(sizers, internal_error("this namespace", error))

    def _run(self, sizers: tuple[Sizer, ...]) -> None:
        has_webhook = self._services.webhook_serves(self._name, sizers[0])
        snapshot = replace(self._services.reader.snapshot(self._name, sizers), webhook_serving=has_webhook)
        selection = select(snapshot)
        usage, outage = self._usage(snapshot, selection)
        made = self._plan_and_resize(snapshot, selection, usage)
        if not outage:
            self._history.reload_later((w.group.workload for w in made.workloads if w.lacks_history), time.time())
        for sizer in sizers:
            lost = selection.lost.get(sizer.name, {})
            status = planned_status(sizer, made, lost, time.time(), has_webhook=has_webhook, outage=outage)
            # Status counts a disruption before it is made, so that no kill can lose the count.
            if self._write_status(sizer, status, outage):
                for workload in made.workloads:
                    if workload.disruption and workload.group.sizer is sizer:
                        self._applier.disrupt(workload.disruption)

    def _usage(self, snapshot: Snapshot, selection: Selection) -> tuple[Mapping[Ref, WorkloadUsage], Cause | None]:
        """A plan is made without history too, as a replica may need room meanwhile."""
        try:
            return self._history.usage(snapshot, selection.lookbacks, time.time()), None
        except HistoryError as error:
            return {}, error.cause

    def _plan_and_resize(self, snapshot: Snapshot, selection: Selection, usage: Mapping[Ref, WorkloadUsage]) -> Plan:
        neighbourhood = self._services.neighbourhood
        fills = any(group.spec.fill_step_percent for group in selection.groups)
        with self._services.filling if fills else nullcontext():
            snapshot = neighbourhood.with_waiting(snapshot, fresh=fills)
            snapshot = neighbourhood.with_loads(snapshot, nodes_of_interest(selection.groups, snapshot), fresh=fills)
            made = plan(snapshot, selection.groups, usage, self._moment(snapshot))
            neighbourhood.note_surplus(self._name, made.surplus)
            refusals = self._applier.resize(made.resizes)
        for group, error in made.failures:
            log.error("%s: could not plan %s", self._name, group.workload, exc_info=error)
        return replace(made, workloads=[self._as_it_went(workload, refusals) for workload in made.workloads])

    def _moment(self, snapshot: Snapshot) -> Moment:
        now, interval = time.time(), self._services.interval
        new_round = not 0 <= now - self._round_began < 0.9 * interval
        self._round_began = now if new_round else self._round_began
        generations = {(sizer.uid, sizer.generation) for sizer in snapshot.sizers}
        return Moment(now, interval, self._applier.backoff.resting(snapshot.pods, generations, now), new_round)

    def _as_it_went(self, workload: WorkloadPlan, refusals: Mapping[str, Cause]) -> WorkloadPlan:
        workload = replace(workload, holds={pod: refusals.get(pod, hold) for pod, hold in workload.holds.items()})
        objection = self._applier.objection_to(workload.disruption) if workload.disruption else None
        return workload.refused(objection) if objection else workload

    def _report_failure(self, sizers: Sequence[Sizer], cause: Cause) -> None:
        for sizer in sizers:
            self._write_status(sizer, failed_status(sizer, cause, time.time()), cause)

    def _write_status(self, sizer: Sizer, status: Json | None, failure: Cause | None) -> bool:
        if not status:
            return False
        if failure:
            log.warning("%s/%s %s: %s", self._name, sizer.name, *failure)
        try:
            self._services.writer.status(self._name, sizer, status)
        except ApiError as error:
            if error.status not in OVERTAKEN:
                log.warning("%s/%s: could not write status: %s", self._name, sizer.name, error)
            return False
        return True
