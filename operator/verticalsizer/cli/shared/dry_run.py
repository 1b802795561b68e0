"""Runs the operator's reconcile function from outside the cluster, and writes nothing. No install is needed."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from http import HTTPStatus
from typing import NamedTuple

from verticalsizer.api.sizer import Sizer
from verticalsizer.api.slice import with_sliced_entries
from verticalsizer.cli.shared.quota_room import ASSUMED_GROWTH, Room, room_for
from verticalsizer.cli.shared.scope import DEFAULTS_NAME, Scope
from verticalsizer.client.api import Api, ApiError
from verticalsizer.client.api_resources import DEFAULT_NAME, NAMESPACES, REPORTS, SIZERS, SLICES, WEBHOOKS, ApiResource
from verticalsizer.client.install_scope import Install
from verticalsizer.client.single_workload import narrowed_to
from verticalsizer.client.snapshot_reader import SnapshotReader
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.times import HOUR
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.plan import Plan
from verticalsizer.model.timing import Timing
from verticalsizer.model.usage import UsageQuery, WorkloadUsage
from verticalsizer.model.workload import Workload
from verticalsizer.planner.nodes_to_read import nodes_to_read
from verticalsizer.planner.select import Selection, select
from verticalsizer.prometheus.client import Prometheus
from verticalsizer.prometheus.failures import HistoryError
from verticalsizer.prometheus.history import History
from verticalsizer.prometheus.settings import PrometheusSettings
from verticalsizer.reasons import Reason
from verticalsizer.reconciler.read_only import FixedUsage, ReadOnlyClient
from verticalsizer.reconciler.reconcile import reconcile
from verticalsizer.status.conditions import unused_overrides


class Detail(NamedTuple):
    """What a command needs to know about the workloads that it shows."""

    every_sample: bool = False  # Otherwise memory is read as the operator reads it, mostly as hourly peaks.
    further_back: int = 0  # Seconds of history beyond the window.
    shares_quota: bool = True  # False if it does not show the sizes that quota leaves.


@dataclass(frozen=True, slots=True)
class DryRun:
    """What a reconcile of one namespace would do."""

    snapshot: Snapshot  # It may lack the pods and owners that have no bearing on the shown workloads.
    usage: Mapping[Ref, WorkloadUsage]
    plan: Plan
    sizers: Mapping[str, Sizer]
    shown: Sequence[Workload]  # The workloads that the user asked about.

    @property
    def unread(self) -> list[Workload]:
        """The workloads that were planned without their history, because it cannot change the shown ones."""
        return [workload for workload in self.plan.workloads if workload.ref not in self.usage]


class DryRunner:
    """Reads no more than the shown workloads depend on. That is the whole namespace only where they compete."""

    def __init__(
        self,
        api: Api,
        settings: PrometheusSettings,
        scope: Scope,
        step: int,
        detail: Detail,
        say: Callable[[str], None],
    ) -> None:
        """`say` is told what is being done, for a display of progress."""
        self._api, self._scope, self._step, self._detail, self._say = api, scope, step, detail, say
        self._prometheus = Prometheus(settings, 1, always_names_pods=scope.is_narrow, on_samples=self._count_samples)
        self._place, self._samples = "", 0
        self.other_workloads: list[Ref] = []  # Those that the flags select, and that have another name.
        self.forbidden: set[str] = set()  # The resources that the user may not list, and that we plan without.
        self.warnings: list[str] = []
        self.has_seen_pods = False
        self._reader = SnapshotReader(api, Install(), HOUR, on_forbidden=self.forbidden.add)
        self._has_webhook, self._installed = False, []
        with _if_available():
            served = {each["name"] for each in api.call("GET", f"/apis/{SIZERS.group}/{SIZERS.version}")["resources"]}
            self._installed = [each for each in (SIZERS, REPORTS) if each.plural in served]
        with _if_available():
            self._has_webhook = bool(api.call("GET", WEBHOOKS.path(None, DEFAULT_NAME)).get("webhooks"))

    def namespaces(self) -> list[str]:
        scope = self._scope
        if scope.from_files:
            return sorted(set(map(scope.namespace_of, scope.from_files)))
        if scope.everywhere:
            return [body["metadata"]["name"] for body in self._api.items(NAMESPACES.path())]
        return [scope.namespace]

    def run_all(self, namespaces: Sequence[str]) -> Iterator[DryRun]:
        """Yield a run for each namespace that has a workload to show."""
        for number, namespace in enumerate(namespaces, 1):
            self._place = namespace + (f" ({number} of {len(namespaces)})" if len(namespaces) > 1 else "")
            self._say(f"{self._place}: reading pods")
            in_cluster = self._sizers_in_cluster(namespace)
            run = self._run_single_workload(namespace, in_cluster) or self._run_namespace(namespace, in_cluster)
            if run:
                self.warnings += [f"Planning {key.ref} failed: {error!r}" for key, error in run.plan.failures.items()]
                yield run

    def _run_single_workload(self, namespace: str, in_cluster: Sequence[Json]) -> DryRun | None:
        """Plan the named workload without listing the others. Return None if its result may depend on them."""
        if not self._scope.workload or not (api := narrowed_to(self._api, namespace, self._scope.workload.name)):
            return None
        sizers = self._scope.sizers(namespace, [_with_status_of(api.refs, body) for body in in_cluster])
        if any(each.reason == Reason.TOO_MANY_WORKLOADS for sizer in sizers for each in sizer.status.conditions):
            return None
        snapshot = self._snapshot(SnapshotReader(api, Install(), HOUR, on_forbidden=self.forbidden.add), namespace)
        selection = select(sizers, snapshot)
        shown = self._shown(namespace, selection.workloads)
        if not shown or self._with_node_loads(snapshot, shown).node_loads:  # Other pods share those nodes.
            return None
        run = self._plan(sizers, snapshot, self._usage_of(shown, snapshot, selection))
        stats = (each for workload in run.shown for each in run.plan.stats[workload.key].containers.values())
        may_borrow_usage = any(each.borrowed_from or not each.resources for each in stats)
        if may_borrow_usage or not self._has_room(run):
            return None
        self.warnings += _selection_warnings(selection, self._scope)
        return run

    def _run_namespace(self, namespace: str, in_cluster: Sequence[Json]) -> DryRun | None:
        """Return None if the namespace has no workload to show."""
        sizers, snapshot = self._scope.sizers(namespace, in_cluster), self._snapshot(self._reader, namespace)
        self.has_seen_pods |= bool(snapshot.pods)
        selection = select(sizers, snapshot)
        self.warnings += _selection_warnings(selection, self._scope)
        if not (shown := self._shown(namespace, selection.workloads)):
            self.other_workloads += [each.ref for each in selection.workloads if self._scope.selects(namespace, each)]
            return None
        for sizer in (each for each in sizers if any(workload.key.sizer == each.name for workload in shown)):
            if note := unused_overrides(sizer, [each for each in selection.workloads if each.key.sizer == sizer.name]):
                self.warnings.append(f"VerticalSizer {sizer.name}: {note}")

        query = selection.usage_query
        usage = self._usage_of(shown, snapshot, selection)
        if unread := {ref: lookback for ref, lookback in query.lookbacks.items() if ref not in usage}:
            part = self._with_node_loads(snapshot, shown)
            shares_something = part.node_loads or (snapshot.quotas and self._detail.shares_quota)
            run = self._plan(sizers, part if shares_something else _with_only(usage, part), usage)
            if self._has_room(run):
                return run
            usage |= self._read_usage(snapshot, UsageQuery(unread, query.every_sample))
        return self._plan(sizers, self._with_node_loads(snapshot, selection.workloads), usage)

    def _snapshot(self, reader: SnapshotReader, namespace: str) -> Snapshot:
        return replace(reader.snapshot(namespace), webhook_serving=self._has_webhook)

    def _shown(self, namespace: str, workloads: Sequence[Workload]) -> list[Workload]:
        return [workload for workload in workloads if self._scope.shows(namespace, workload)]

    def _with_node_loads(self, snapshot: Snapshot, workloads: Sequence[Workload]) -> Snapshot:
        with _if_available():
            return self._reader.with_node_loads(snapshot, partial(nodes_to_read, workloads))
        return snapshot

    def _plan(self, sizers: Sequence[Sizer], snapshot: Snapshot, usage: Mapping[Ref, WorkloadUsage]) -> DryRun:
        self._say(f"{self._place}: planning")
        client, timing = ReadOnlyClient(sizers, snapshot), Timing(time.time(), is_new_interval=False)
        result = reconcile(sizers, client, FixedUsage(usage), lambda: timing)
        if snapshot.quotas and self._has_webhook:
            # Once the targets are in status, new pods are smaller, and a rollout needs less quota. So we go again.
            result = reconcile(client.sizers, client, FixedUsage(usage), lambda: timing)
        assert result.plan
        planned = _with_affordable_targets(result.plan)
        shown = self._shown(snapshot.namespace, planned.workloads)
        return DryRun(snapshot, usage, planned, {sizer.name: sizer for sizer in sizers}, shown)

    def _has_room(self, run: DryRun) -> bool:
        """Whether quota leaves the shown workloads these sizes whatever the others need. Warn if that is assumed."""
        if not self._detail.shares_quota:
            return True
        installed = [sizer for name, sizer in run.sizers.items() if name != DEFAULTS_NAME]
        room = room_for(run.shown, run.plan, installed, time.time())
        if room is Room.LIKELY:
            self.warnings.append(
                f"Quota in {run.snapshot.namespace} has room for the other workloads to grow {ASSUMED_GROWTH}-fold, so "
                "their history was not read. If they need more, these sizes may be lower. A plan of the whole "
                "namespace takes that into account."
            )
        return room is not Room.CONTESTED

    def _sizers_in_cluster(self, namespace: str) -> list[Json]:
        bodies = [body for resource in self._installed for body in self._list_if_allowed(resource, namespace)]
        has_slices = any(body.get("status", {}).get("slices") for body in bodies)
        slices = self._list_if_allowed(SLICES, namespace) if has_slices else []
        return [with_sliced_entries(body, slices) for body in bodies]

    def _list_if_allowed(self, resource: ApiResource, namespace: str) -> list[Json]:
        try:
            return list(self._api.items(resource.path(namespace)))
        except ApiError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            self.forbidden.add(resource.plural)
            return []

    def _usage_of(
        self, shown: Sequence[Workload], snapshot: Snapshot, selection: Selection
    ) -> dict[Ref, WorkloadUsage]:
        """Read the part of the query that is about these workloads, and about those whose usage may stand in."""
        query, keys = selection.usage_query, {workload.key for workload in shown}
        refs = {ref for inputs in selection.inputs if inputs.workload.key in keys for ref in inputs.usage_refs}
        lookbacks = {ref: each + self._detail.further_back for ref, each in query.lookbacks.items() if ref in refs}
        every_sample = lookbacks if self._detail.every_sample else query.every_sample
        return self._read_usage(snapshot, UsageQuery(lookbacks, every_sample))

    def _read_usage(self, snapshot: Snapshot, query: UsageQuery) -> dict[Ref, WorkloadUsage]:
        self._count_samples(0)
        history = History(self._prometheus, snapshot.namespace, self._step, HOUR)
        history.usage(snapshot, query)
        history.refresh(time.time())
        if history.failure:
            raise HistoryError(*history.failure)
        return history.usage(snapshot, query)

    def _count_samples(self, more: int) -> None:
        self._samples += more
        self._say(f"{self._place}: reading history, {self._samples:,} samples so far")


def _with_only(workloads: Collection[Ref], snapshot: Snapshot) -> Snapshot:
    """Return the snapshot without the pods and owners of any other workload."""
    return replace(
        snapshot,
        pods=tuple(pod for pod in snapshot.pods if snapshot.workload_of(pod) in workloads),
        owners={ref: owner for ref, owner in snapshot.owners.items() if snapshot.root_owner(ref) in workloads},
    )


def _with_status_of(workloads: Collection[Ref], sizer: Json) -> Json:
    """Return a sizer without the status entries of any other workload, which would take long to parse."""
    status = sizer.get("status", {})
    entries = [each for each in status.get("workloads", ()) if (each.get("kind"), each.get("name")) in workloads]
    return {**sizer, "status": {**status, "workloads": entries}}


def _selection_warnings(selection: Selection, scope: Scope) -> Iterator[str]:
    for name, cause in selection.unusable.items():
        yield f"VerticalSizer {name} is not usable: {cause.message}"
    for name, overlaps in selection.overlaps.items():
        if any(body["metadata"]["name"] == name for body in scope.from_files):
            yield from (
                f"{ref} belongs to the older VerticalSizer {owner}, not to {name}" for ref, owner in overlaps.items()
            )


def _with_affordable_targets(planned: Plan) -> Plan:
    """Replace each target that quota cannot hold with the size that the pods will really run at.

    The operator's webhook would fall back by itself, but a size that is exported to Git must fit as it stands.
    """
    recommendations, allocations = dict(planned.recommendations), dict(planned.allocations.new_pods)
    pod_sets = {}
    for workload in planned.workloads:
        main, *others = planned.pod_sets[workload.key]
        pod_sets[workload.key] = [main, *(each for each in others if allocations[each.key].fits)]
        if allocations[main.key].fits:
            continue
        own, resized = recommendations[main.key], planned.allocations.running_pods.get(main.key)
        if own.running_pods and resized and resized.fits:
            target, allocations[main.key] = own.running_pods, resized
        else:
            target = replace(own.new_pods, bounds=replace(own.new_pods.bounds, qos=main.qos))
            allocations[main.key] = replace(allocations[main.key], sizes=main.pod.sizes)
        recommendations[main.key] = own._replace(new_pods=target, qos_blocker=planned.qos_blocker(workload))
    affordable = replace(planned.allocations, new_pods=allocations)
    return replace(planned, pod_sets=pod_sets, recommendations=recommendations, allocations=affordable)


@contextmanager
def _if_available() -> Iterator[None]:
    """The CRD or the webhook may not be installed, and a user may be allowed to see only their own namespace."""
    try:
        yield
    except ApiError as error:
        if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.FORBIDDEN):
            raise
