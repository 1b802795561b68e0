"""Runs the operator's reconcile function from outside the cluster, and writes nothing. No install is needed."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from http import HTTPStatus

from verticalsizer.api.sizer import Sizer
from verticalsizer.cli.shared.scope import Scope
from verticalsizer.client.api import Api, ApiError
from verticalsizer.client.api_resources import DEFAULT_NAME, NAMESPACES, REPORTS, SIZERS, WEBHOOKS
from verticalsizer.client.install_scope import Install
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
from verticalsizer.reconciler.read_only import FixedUsage, ReadOnlyClient
from verticalsizer.reconciler.reconcile import reconcile
from verticalsizer.status.conditions import unused_overrides


@dataclass(frozen=True, slots=True)
class DryRun:
    """What a reconcile of one namespace would do."""

    snapshot: Snapshot
    usage: Mapping[Ref, WorkloadUsage]
    plan: Plan
    sizers: Mapping[str, Sizer]
    shown: Sequence[Workload]  # The workloads that the user asked about.


class DryRunner:
    def __init__(self, api: Api, prometheus: Prometheus, scope: Scope, step: int) -> None:
        self._api, self._prometheus, self._scope, self._step = api, prometheus, scope, step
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

    def run(self, namespace: str, further_back: int = 0) -> DryRun | None:
        """Return None if the namespace has no workload to show. `further_back` reads more history, in seconds."""
        sizers = self._scope.sizers(namespace, self._sizers_in_cluster(namespace))
        snapshot = replace(self._reader.snapshot(namespace), webhook_serving=self._has_webhook)
        self.has_seen_pods |= bool(snapshot.pods)
        selection = select(sizers, snapshot)
        self.warnings += _selection_warnings(selection, self._scope)
        if not any(self._scope.shows(namespace, workload) for workload in selection.workloads):
            return None

        with _if_available():
            snapshot = self._reader.with_node_loads(snapshot, partial(nodes_to_read, selection.workloads))
        client, usage = (
            ReadOnlyClient(sizers, snapshot),
            self._read_usage(snapshot, selection.usage_query, further_back),
        )
        timing = Timing(time.time(), is_new_interval=False)
        result = reconcile(sizers, client, usage, lambda: timing)
        if snapshot.quotas and self._has_webhook:
            # Once the targets are in status, new pods are smaller, and a rollout needs less quota. So we go again.
            result = reconcile(client.sizers, client, usage, lambda: timing)
        assert result.plan
        planned = _with_affordable_targets(result.plan)

        shown = [workload for workload in planned.workloads if self._scope.shows(namespace, workload)]
        self.warnings += [f"Planning {key.ref} failed: {error!r}" for key, error in planned.failures.items()]
        for sizer in (each for each in sizers if any(workload.key.sizer == each.name for workload in shown)):
            if note := unused_overrides(sizer, planned.workloads_of(sizer.name)):
                self.warnings.append(f"VerticalSizer {sizer.name}: {note}")
        return DryRun(snapshot, result.usage, planned, {sizer.name: sizer for sizer in sizers}, shown)

    def _sizers_in_cluster(self, namespace: str) -> list[Json]:
        bodies: list[Json] = []
        for resource in self._installed:
            try:
                bodies += self._api.items(resource.path(namespace))
            except ApiError as error:
                if error.status != HTTPStatus.FORBIDDEN:
                    raise
                self.forbidden.add(resource.plural)
        return bodies

    def _read_usage(self, snapshot: Snapshot, query: UsageQuery, further_back: int) -> FixedUsage:
        """Read every sample at once, since the charts and the backtest show them."""
        lookbacks = {ref: lookback + further_back for ref, lookback in query.lookbacks.items()}
        query, history = (
            UsageQuery(lookbacks, lookbacks),
            History(self._prometheus, snapshot.namespace, self._step, HOUR),
        )
        history.usage(snapshot, query)
        history.refresh(time.time())
        if history.failure:
            raise HistoryError(*history.failure)
        return FixedUsage(history.usage(snapshot, query))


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
