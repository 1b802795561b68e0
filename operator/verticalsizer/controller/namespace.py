"""The pass over one namespace: snapshot, estimate, plan, apply, status."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from verticalsizer.cluster.api import ApiError
from verticalsizer.controller.apply import OVERTAKEN, Applier
from verticalsizer.controller.services import Services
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

    def __init__(self, name: str, services: Services, request_history: Callable[[str], None]) -> None:
        self._name, self._services, self._request_history = name, services, request_history
        self.history = History(services.prometheus, name, services.step, services.interval)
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
        # A plan is made without history too, as a replica may need room, or an OOM kill an answer.
        outage, usage = self.history.failure, self.history.usage(snapshot, selection.lookbacks)
        if not outage and any(each.loading for each in usage.values()):
            self._request_history(self._name)
            if not any(
                state.was_just_killed(snapshot.taken_at) for pod in snapshot.pods for state in pod.states.values()
            ):
                return
        report = partial(self._report, selection, has_webhook, outage)
        fills = any(group.spec.fill_step_percent for group in selection.groups)
        with self._services.filling if fills else nullcontext():
            made = self._plan(snapshot, selection, {} if outage else usage, fresh=fills)
            # What the guards have learnt is stored before it is acted on, so that no kill can lose or repeat it.
            learnt = {
                w.group.sizer.name
                for w in made.workloads
                if w.group.notes.written() != w.group.published.notes.written()
            }
            ahead = replace(made, workloads=[replace(w, disruption=None) for w in made.workloads])
            unsaved = {s.name for s in sizers if s.name in learnt and not report(s, ahead)}
            refusals = self._applier.resize([r for r in made.resizes if r.group.sizer.name not in unsaved])
        if not outage:
            self.history.reload_later(w.group.workload for w in made.workloads if w.lacks_history)
        for sizer in sizers:
            if sizer.name not in learnt:  # otherwise that write has woken the namespace again
                self._finish(sizer, made, refusals, report)

    def _plan(
        self, snapshot: Snapshot, selection: Selection, usage: Mapping[Ref, WorkloadUsage], *, fresh: bool
    ) -> Plan:
        neighbourhood = self._services.neighbourhood
        snapshot = neighbourhood.with_waiting(snapshot, fresh=fresh)
        snapshot = neighbourhood.with_loads(snapshot, nodes_of_interest(selection.groups, snapshot), fresh=fresh)
        made = plan(snapshot, selection.groups, usage, self._moment(snapshot))
        neighbourhood.note_surplus(self._name, made.surplus)
        for group, error in made.failures:
            log.error("%s: could not plan %s", self._name, group.workload, exc_info=error)
        return made

    def _finish(
        self, sizer: Sizer, made: Plan, refusals: Mapping[str, Cause], report: Callable[[Sizer, Plan], bool]
    ) -> None:
        """Status counts a disruption before it is made, too."""
        own = [self._as_it_went(workload, refusals) for workload in made.workloads if workload.group.sizer is sizer]
        if report(sizer, replace(made, workloads=own)):
            for workload in own:
                if workload.disruption:
                    self._applier.disrupt(workload.disruption)

    def _report(self, selection: Selection, has_webhook: bool, outage: Cause | None, sizer: Sizer, made: Plan) -> bool:
        lost = selection.lost.get(sizer.name, {})
        status = planned_status(sizer, made, lost, time.time(), has_webhook=has_webhook, outage=outage)
        return self._write_status(sizer, status, outage)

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
        """Whether the cluster now holds what was planned."""
        if not status:
            return True
        if failure:
            log.warning("%s/%s %s: %s", self._name, sizer.name, *failure)
        try:
            self._services.writer.status(self._name, sizer, status)
        except ApiError as error:
            if error.status not in OVERTAKEN:
                log.warning("%s/%s: could not write status: %s", self._name, sizer.name, error)
            return False
        return True
