"""Reconciles one namespace: read it, plan, and write. The namespace is the unit, because its sizers share quota."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from verticalsizer.api.sizer import Sizer
from verticalsizer.guards.registry import write_guard_states
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.sizes import Side, Slot
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.action import Resize, Update
from verticalsizer.model.plan import Plan
from verticalsizer.model.usage import WorkloadUsage
from verticalsizer.model.workload import WorkloadKey
from verticalsizer.planner.plan import plan
from verticalsizer.planner.select import Selection, select
from verticalsizer.reasons import Cause
from verticalsizer.reconciler.backoff import PodBackoff
from verticalsizer.reconciler.interfaces import Client, Clock, ResizeResult, StatusWrite, UsageSource
from verticalsizer.reconciler.plan_cache import PlanCache
from verticalsizer.status.conditions import internal_error
from verticalsizer.status.sizer_status import failed_status, planned_status

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Result:
    snapshot: Snapshot
    selection: Selection
    usage: Mapping[Ref, WorkloadUsage]
    is_history_loading: bool
    plan: Plan | None = None  # None if the reconcile waits for the history.
    is_settled: bool = False  # Status is up to date, and the passing of time alone brings no work.
    has_more_to_plan: bool = False  # Some workloads wait for the next reconcile to renew their expired results.


def reconcile(
    sizers: Sequence[Sizer],
    client: Client,
    usage_source: UsageSource,
    clock: Clock,
    backoff: PodBackoff | None = None,
    *,
    waits_for_history: bool = False,
    plan_cache: PlanCache | None = None,
) -> Result:
    """With `waits_for_history`, make no plan while some history is being read, unless a container has just failed."""
    backoff, plan_cache, outage = backoff or PodBackoff(), plan_cache or PlanCache(), usage_source.failure

    # Read.
    snapshot = client.read_snapshot(sizers)
    selection = select(sizers, snapshot, plan_cache.selection)
    plan_cache.keep_selection(selection)
    usage = usage_source.usage(snapshot, selection.usage_query)
    is_loading = not outage and any(each.loading for each in usage.values())
    if is_loading and waits_for_history and not any(_has_just_failed(pod, snapshot.taken_at) for pod in snapshot.pods):
        return Result(snapshot, selection, usage, is_loading)
    snapshot = client.read_node_loads(snapshot, selection.workloads)

    # Plan. We do so in an outage of Prometheus too, since a pod may need a rescue or a missing replica may need quota.
    timing = clock()
    waiting = backoff.waiting(snapshot.pods, sizers, timing.now)
    planned = plan(selection, snapshot, {} if outage else usage, timing, waiting, plan_cache.reusable(timing))
    plan_cache.keep_plan(planned)
    for key, error in planned.failures.items():
        log.error("%s: could not plan %s", snapshot.namespace, key.ref, exc_info=error)

    by_name = {sizer.name: sizer for sizer in sizers}
    writes: dict[str, StatusWrite] = {}

    def write_status(sizer: Sizer, updates: Mapping[WorkloadKey, Update]) -> bool:
        """Return whether the cluster now has the status for these updates."""
        try:
            shown = replace(planned, updates=updates)
            status = planned_status(
                sizer,
                shown,
                selection,
                clock().now,
                has_webhook=snapshot.webhook_serving,
                outage=outage,
                entry_cache=plan_cache.status_entries,
            )
        except Exception as error:  # One sizer's status must not stop the others.
            log.exception("%s/%s: could not work out the status", snapshot.namespace, sizer.name)
            report_failure([sizer], internal_error("its status", error), client, clock)
            writes[sizer.name] = StatusWrite.FAILED
        else:
            writes[sizer.name] = client.write_status(sizer, status) if status else StatusWrite.DONE
        return writes[sizer.name] is StatusWrite.DONE

    def record(results: Iterable[ResizeResult]) -> dict[str, Cause]:
        """Return why some pods were not resized."""
        failures = {}
        for resize, failure, was_sent in results:
            if was_sent:
                backoff.record(resize.pod, by_name[resize.workload.sizer], resize.sizes, failure, clock())
            if failure:
                failures[resize.pod.name] = failure
        return failures

    # A large status takes the API server a second to write. An OOM-killed pod does not wait for that, since the pod
    # itself then shows that its kill was answered.
    with_new_state = _sizers_with_new_guard_state(selection, planned)
    killed = [r for r in planned.resizes if r.workload.sizer in with_new_state and _answers_a_kill(r, timing.now)]
    answered = {each.resize.pod.name: each for each in client.resize_ahead_of_status(killed)}

    # Store what the guards have learnt before acting on it, so that a crash of ours can neither lose nor repeat it.
    for sizer in (each for each in sizers if each.name in with_new_state):
        write_status(
            sizer, {w.key: planned.updates[w.key].without_disruption() for w in planned.workloads_of(sizer.name)}
        )

    # Resize.
    resizes = [each for each in planned.resizes if each.pod.name not in answered and _may_send(each, writes)]
    failures = record(answered.values()) | record(client.resize(resizes, planned.allocations.surplus))

    # Write status, then disrupt, so that each disruption is counted before it is made. A sizer whose status was written
    # above has a new version now, so its part waits for the next reconcile.
    for sizer in (each for each in sizers if each.name not in with_new_state):
        updates = {
            w.key: _with_outcomes(planned.updates[w.key], failures, client) for w in planned.workloads_of(sizer.name)
        }
        if write_status(sizer, updates):
            for disruption in filter(None, (update.disruption for update in updates.values())):
                record(client.disrupt(disruption))

    is_reported = all(write is StatusWrite.DONE for write in writes.values())
    has_more_to_plan = bool(planned.reusable.expired)
    is_settled = is_reported and not has_more_to_plan and planned.is_settled(clock().now)
    return Result(snapshot, selection, usage, is_loading, planned, is_settled, has_more_to_plan)


def report_failure(sizers: Iterable[Sizer], cause: Cause, client: Client, clock: Clock) -> None:
    """Write into each sizer's status why it could not be reconciled."""
    for sizer in sizers:
        if status := failed_status(sizer, cause, clock().now):
            client.write_status(sizer, status)


def _has_just_failed(pod: Pod, now: float) -> bool:
    """A rescue needs no history, so such a pod does not wait for it."""
    is_killed = any(state.was_just_killed(now) for state in pod.states.values())
    return is_killed or any(run.exit_code and state.has_just_ended(now) for _, state, run in pod.ended_runs())


def _answers_a_kill(resize: Resize, now: float) -> bool:
    """Whether it is a rescue that raises the memory limit of a container which has just been OOM-killed.

    A pod with a limit that we lowered or added does not count. Only status can say that such a limit must not return.
    """
    pod = resize.pod
    if any(slot.side is Side.LIMIT and not 0 < pod.template.get(slot, 0) <= n for slot, n in pod.sizes.items()):
        return False
    killed = (name for name, state in pod.states.items() if state.was_just_killed(now))
    limits = (Slot(name, Side.LIMIT, Resource.MEMORY) for name in killed)
    return resize.is_rescue and any(resize.sizes.get(limit, 0) > pod.sizes.get(limit, 0) for limit in limits)


def _sizers_with_new_guard_state(selection: Selection, planned: Plan) -> set[str]:
    stored = {workload.key: workload.guard_states for workload in selection.workloads}
    return {
        workload.key.sizer
        for workload in planned.workloads
        if workload.guard_states != stored[workload.key]
        and write_guard_states(workload.guard_states.values()) != write_guard_states(stored[workload.key].values())
    }


def _may_send(resize: Resize, writes: Mapping[str, StatusWrite]) -> bool:
    """A resize waits if the state behind it could not be stored.

    A rescue can be read back from its pod, so it goes ahead unless the sizer has been edited in the meantime.
    """
    write = writes.get(resize.workload.sizer, StatusWrite.DONE)
    return write is StatusWrite.DONE or (resize.is_rescue and write is StatusWrite.FAILED)


def _with_outcomes(update: Update, failures: Mapping[str, Cause], client: Client) -> Update:
    """Correct an update for the resizes that were not made, and for a disruption that the cluster does not allow."""
    update = update.waiting_for(failures)
    objection = client.check_disruption(update.disruption) if update.disruption else None
    return update.without_disruption(objection) if objection else update
