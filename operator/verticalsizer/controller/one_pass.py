"""One pass over one namespace: snapshot, estimate, plan, apply, status."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace

from verticalsizer.cluster.api import ApiError
from verticalsizer.controller.apply import BUSY_RETRY, OVERTAKEN, Applier
from verticalsizer.controller.backoff import Backoff
from verticalsizer.controller.services import Services
from verticalsizer.history.store import History
from verticalsizer.model.moment import Moment
from verticalsizer.model.pod import Pod, Ref
from verticalsizer.model.reasons import Cause
from verticalsizer.model.sizer import Sizer
from verticalsizer.model.sizes import Json
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.usage import WorkloadUsage
from verticalsizer.report.status import failed_status, internal_error, planned_status
from verticalsizer.sizing.groups import Selection, select
from verticalsizer.sizing.guards.crashes import own_runs
from verticalsizer.sizing.plan import Plan, WorkloadPlan, plan
from verticalsizer.sizing.sharing.interest import nodes_of_interest

log = logging.getLogger(__name__)
_FILLING_RETRY = 0.5  # seconds


class Pass:
    def __init__(self, namespace: str, services: Services, history: History, backoff: Backoff) -> None:
        self._namespace, self._services, self._history, self._backoff = namespace, services, history, backoff
        self._writer, self._outage = services.writer(), history.failure
        self.applier = Applier(namespace, services, self._writer, backoff)
        self.lacks_history = self.is_unreported = False
        self._edited: set[str] = set()  # sizers that changed while this pass ran

    def run(self, sizers: tuple[Sizer, ...], *, new_round: bool, may_wait: bool) -> Plan | None:
        """None where it has to wait. A plan is made in an outage too, as a replica may need room."""
        has_webhook = self._services.webhook_serves(self._namespace, sizers[0])
        snapshot = replace(self._services.reader.snapshot(self._namespace, sizers), webhook_serving=has_webhook)
        selection = select(snapshot)
        usage = self._history.usage(snapshot, selection.lookbacks, selection.detailed)
        self.lacks_history = not self._outage and any(each.loading for each in usage.values())
        if (
            self.lacks_history
            and may_wait
            and not any(_has_just_failed(pod, snapshot.taken_at) for pod in snapshot.pods)
        ):
            return None

        def report(sizer: Sizer, workloads: Sequence[WorkloadPlan]) -> bool:
            self._services.right_of_way.give_way()
            told = replace(made, workloads=workloads)
            try:
                status = planned_status(
                    sizer, told, selection, time.time(), has_webhook=has_webhook, outage=self._outage
                )
            except Exception as error:  # one sizer's status must not stop the others
                log.exception("%s/%s: could not work out the status", self._namespace, sizer.name)
                self.report_failure([sizer], internal_error("its status", error))
                return False
            return self._write_status(sizer, status, self._outage)

        fills = any(group.spec.fill_step_percent for group in selection.groups)
        with ExitStack() as held:
            if fills and not self._services.filling.acquire(blocking=False):  # to wait would tie up a worker
                self.applier.again_in.append(_FILLING_RETRY)
                return None
            if fills:
                held.callback(self._services.filling.release)
            made = self._plan(snapshot, selection, {} if self._outage else usage, fresh=fills, new_round=new_round)
            # What the guards have learnt is stored before it is acted on, so that no kill can lose or repeat it.
            learnt = {w.group.sizer.name for w in made.workloads if w.group.has_learnt}
            ahead = [replace(workload, disruption=None) for workload in made.workloads]
            unsaved = {sizer.name for sizer in sizers if sizer.name in learnt and not report(sizer, ahead)}
            # A rescue can be read back from its pod, so it goes ahead unless the sizer has been edited meanwhile.
            due = [
                each
                for each in made.resizes
                if each.group.sizer.name not in unsaved
                or (each.is_rescue and each.group.sizer.name not in self._edited)
            ]
            refusals = self.applier.resize(due, snapshot.quotas)
        for sizer in (each for each in sizers if each.name not in learnt):  # the others' write wakes us again
            own = [self._as_it_went(each, refusals) for each in made.workloads if each.group.sizer is sizer]
            if report(sizer, own):  # which counts a disruption before it is made, too
                for disruption in filter(None, (each.disruption for each in own)):
                    self.applier.disrupt(disruption, snapshot.quotas)
        return made

    def report_failure(self, sizers: Sequence[Sizer], cause: Cause) -> None:
        for sizer in sizers:
            self._write_status(sizer, failed_status(sizer, cause, time.time()), cause)

    def _plan(
        self,
        snapshot: Snapshot,
        selection: Selection,
        usage: Mapping[Ref, WorkloadUsage],
        *,
        fresh: bool,
        new_round: bool,
    ) -> Plan:
        neighbourhood, now = self._services.neighbourhood, time.time()
        snapshot = neighbourhood.with_waiting(snapshot, fresh=fresh)
        snapshot = neighbourhood.with_loads(snapshot, nodes_of_interest(selection.groups, snapshot), fresh=fresh)
        resting = self._backoff.resting(
            snapshot.pods, {(sizer.uid, sizer.generation) for sizer in snapshot.sizers}, now
        )
        groups = self._services.right_of_way.between(selection.groups)
        made = plan(snapshot, groups, usage, Moment(now, self._services.interval, resting, new_round))
        neighbourhood.note_surplus(self._namespace, made.surplus)
        for group, error in made.failures:
            log.error("%s: could not plan %s", self._namespace, group.workload, exc_info=error)
        return made

    def _as_it_went(self, workload: WorkloadPlan, refusals: Mapping[str, Cause]) -> WorkloadPlan:
        workload = replace(workload, holds={pod: refusals.get(pod, hold) for pod, hold in workload.holds.items()})
        objection = self.applier.objection_to(workload.disruption) if workload.disruption else None
        return workload.refused(objection) if objection else workload

    def _write_status(self, sizer: Sizer, status: Json | None, failure: Cause | None) -> bool:
        """Whether the cluster now holds what was planned."""
        if not status:
            return True
        if failure:
            log.warning("%s/%s %s: %s", self._namespace, sizer.name, *failure)
        try:
            self._writer.status(self._namespace, sizer, status)
        except ApiError as error:
            if error.status in OVERTAKEN:
                self._edited.add(sizer.name)
            else:
                log.warning("%s/%s: could not write status: %s", self._namespace, sizer.name, error)
            self.applier.again_in += [BUSY_RETRY] if error.is_passing else []
            self.is_unreported = True
            return False
        return True


def _has_just_failed(pod: Pod, now: float) -> bool:
    """A rescue needs no history, so such a pod does not wait for it."""
    return any(state.was_just_killed(now) for state in pod.states.values()) or any(
        run.exit_code and state.has_just_ended(now) for _, state, run in own_runs(pod)
    )
