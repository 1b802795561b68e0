"""Reads one namespace and its history, and calls the operator's plan function."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from http import HTTPStatus

from verticalsizer.advisor.scope import Scope
from verticalsizer.cluster.api import Api, ApiError
from verticalsizer.cluster.install import Install
from verticalsizer.cluster.neighbours import Neighbourhood
from verticalsizer.cluster.reader import Reader
from verticalsizer.cluster.resources import DEFAULT_NAME, NAMESPACES, REPORTS, SIZERS, WEBHOOKS
from verticalsizer.history.failures import HistoryError
from verticalsizer.history.prometheus import Prometheus
from verticalsizer.history.store import History
from verticalsizer.model.clock import HOUR
from verticalsizer.model.moment import Moment
from verticalsizer.model.pod import Ref
from verticalsizer.model.published import Published
from verticalsizer.model.sizer import Sizer
from verticalsizer.model.sizes import Json
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.usage import WorkloadUsage
from verticalsizer.report.conditions import unused_overrides
from verticalsizer.report.workloads import workload_entries
from verticalsizer.sizing.groups import select
from verticalsizer.sizing.plan import Plan, WorkloadPlan, plan
from verticalsizer.sizing.sharing.interest import nodes_of_interest


@dataclass(frozen=True, slots=True)
class Survey:
    snapshot: Snapshot
    usage: Mapping[Ref, WorkloadUsage]
    plan: Plan
    shown: Sequence[WorkloadPlan]
    remarks: Sequence[str]


class Surveyor:
    def __init__(self, api: Api, prometheus: Prometheus, scope: Scope, step: int) -> None:
        self._api, self._prometheus, self._scope, self._step = api, prometheus, scope, step
        self.unseen: set[str] = set()  # what we may not list, and plan without
        self._reader, self._neighbourhood = (
            Reader(api, Install(), HOUR, on_forbidden=self.unseen.add),
            Neighbourhood(api, Install(), HOUR),
        )
        self._has_webhook, self._installed = False, []
        with _if_there():
            served = {each["name"] for each in api.call("GET", f"/apis/{SIZERS.group}/{SIZERS.version}")["resources"]}
            self._installed = [each for each in (SIZERS, REPORTS) if each.plural in served]
        with _if_there():
            self._has_webhook = bool(api.call("GET", WEBHOOKS.path(None, DEFAULT_NAME)).get("webhooks"))

    def namespaces(self) -> list[str]:
        scope = self._scope
        if scope.from_files:
            return sorted(set(map(scope.namespace_of, scope.from_files)))
        if scope.everywhere:
            return [body["metadata"]["name"] for body in self._api.items(NAMESPACES.path())]
        return [scope.namespace]

    def survey(self, namespace: str, further_back: int = 0) -> Survey:
        in_cluster: list[Json] = []
        for resource in self._installed:
            try:
                in_cluster += self._api.items(resource.path(namespace))
            except ApiError as error:
                if error.status != HTTPStatus.FORBIDDEN:
                    raise
                self.unseen.add(resource.plural)
        sizers = self._scope.sizers(namespace, in_cluster)
        snapshot = replace(self._reader.snapshot(namespace, sizers), webhook_serving=self._has_webhook)
        selection = select(snapshot)
        is_wanted = any(self._scope.shows(namespace, group) for group in selection.groups)
        groups = selection.groups if is_wanted else ()
        usage = self._usage(
            snapshot, {ref: back + further_back for ref, back in selection.lookbacks.items() if is_wanted}
        )
        with _if_there():
            snapshot = self._neighbourhood.with_waiting(snapshot, fresh=False)
            snapshot = self._neighbourhood.with_loads(snapshot, nodes_of_interest(groups, snapshot), fresh=False)
        moment = Moment(time.time(), new_round=False)
        made = plan(snapshot, groups, usage, moment)
        if groups and snapshot.quotas and self._has_webhook:  # once targets are published, a rollout needs less room
            snapshot = replace(snapshot, sizers=tuple(_having_published(sizer, made) for sizer in sizers))
            made = plan(snapshot, select(snapshot).groups, usage, moment)
        made = replace(made, workloads=[workload.within_quota() for workload in made.workloads])
        shown = [workload for workload in made.workloads if self._scope.shows(namespace, workload.group)]
        remarks = [f"VerticalSizer {name} is not usable: {cause.message}" for name, cause in selection.refused.items()]
        remarks += [f"Planning {group.workload} failed: {error!r}" for group, error in made.failures]
        remarks += [
            f"{workload} belongs to the older VerticalSizer {winner}, not to {loser}"
            for loser, lost in selection.lost.items()
            if any(body["metadata"]["name"] == loser for body in self._scope.from_files)
            for workload, winner in lost.items()
        ]
        remarks += [
            f"VerticalSizer {sizer.name}: {note}"
            for sizer in snapshot.sizers
            if any(workload.group.sizer is sizer for workload in shown)
            if (note := unused_overrides(sizer, [each for each in made.workloads if each.group.sizer is sizer]))
        ]
        return Survey(snapshot, usage, made, shown, remarks)

    def _usage(self, snapshot: Snapshot, lookbacks: Mapping[Ref, int]) -> Mapping[Ref, WorkloadUsage]:
        if not lookbacks:
            return {}
        history = History(self._prometheus, snapshot.namespace, self._step, HOUR)
        history.usage(snapshot, lookbacks, lookbacks)
        history.refresh(time.time())
        if history.failure:
            raise HistoryError(*history.failure)
        return history.usage(snapshot, lookbacks, lookbacks)


def _having_published(sizer: Sizer, made: Plan) -> Sizer:
    entries = workload_entries([each for each in made.workloads if each.group.sizer is sizer], ())
    return replace(sizer, published={Ref(w["kind"], w["name"]): Published.parse(w, is_current=True) for w in entries})


@contextmanager
def _if_there() -> Iterator[None]:
    """The CRD or the webhook may not be installed, and a user may see only their own namespace."""
    try:
        yield
    except ApiError as error:
        if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.FORBIDDEN):
            raise
