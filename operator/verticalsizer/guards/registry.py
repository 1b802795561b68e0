"""The ordered list of guards, and the functions through which the stages call all of them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from verticalsizer.api.spec_enums import Mode
from verticalsizer.api.status_stored import GuardState
from verticalsizer.guards.canary import CanaryGuard
from verticalsizer.guards.cpu_throttling import CpuThrottlingGuard
from verticalsizer.guards.crash_loop import CrashLoopGuard
from verticalsizer.guards.creation_refused import CreationRefusedGuard
from verticalsizer.guards.full_nodes import FullNodesGuard
from verticalsizer.guards.growth_cap import GrowthCapGuard
from verticalsizer.guards.horizontal_autoscaler import HorizontalAutoscalerGuard
from verticalsizer.guards.interface import Guard, GuardContext
from verticalsizer.guards.keep_user_raises import KeepUserRaisesGuard
from verticalsizer.guards.memory_volumes import MemoryVolumesGuard
from verticalsizer.guards.minimum_annotations import MinimumAnnotationsGuard
from verticalsizer.guards.oom_kill import OomKillGuard
from verticalsizer.guards.other_managers import OtherManagersGuard
from verticalsizer.guards.page_cache import PageCacheGuard
from verticalsizer.guards.reapply_raised_limit import ReapplyRaisedLimitGuard
from verticalsizer.guards.resize_backoff import ResizeBackoffGuard
from verticalsizer.guards.restore_template import RestoreTemplateGuard
from verticalsizer.guards.runtime_heap import RuntimeHeapGuard
from verticalsizer.guards.startup_cpu import StartupCpuGuard
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.allocation import Hold, PodAllocation
from verticalsizer.model.constraint import Constraint
from verticalsizer.model.finding import Finding
from verticalsizer.model.recommendation import Recommendation, RecommendationPair
from verticalsizer.model.workload import PodSet, Workload
from verticalsizer.reasons import Cause, Reason

# A guard sees the state that the earlier ones have just recorded. Of two constraints that are equally strict, the
# earlier guard's gives the reason in status.
GUARDS: tuple[Guard, ...] = (
    OtherManagersGuard(),
    MinimumAnnotationsGuard(),
    OomKillGuard(),  # Before Canary, which forgets a shrink once a kill has rolled it back.
    PageCacheGuard(),
    CpuThrottlingGuard(),
    CreationRefusedGuard(),
    CanaryGuard(),
    RestoreTemplateGuard(),
    KeepUserRaisesGuard(),
    CrashLoopGuard(),  # After Canary and RestoreTemplate, which must see each container's own resizePolicy.
    HorizontalAutoscalerGuard(),
    GrowthCapGuard(),
    RuntimeHeapGuard(),
    MemoryVolumesGuard(),
    StartupCpuGuard(),
    FullNodesGuard(),
    ResizeBackoffGuard(),
    ReapplyRaisedLimitGuard(),  # Last, because it must see the sizes that will really be sent.
)

GUARD_STATES = tuple(dict.fromkeys(guard.state for guard in GUARDS if guard.state))
_STATE_OF_FIELD = {info.alias: state for state in GUARD_STATES for info in state.model_fields.values()}

_SUSPENDED = Cause(Reason.SUSPENDED, "the sizer is suspended", "Set suspend: false to resume")
_RECOMMEND_ONLY = Cause(Reason.RECOMMEND_ONLY, "mode is Recommend", "Set mode: InPlace to apply the targets")


def read_guard_states(stored: Json) -> dict[type[GuardState], GuardState]:
    """Parse `status.workloads[].guards`. Fields of a later release are ignored."""
    states = {_STATE_OF_FIELD[name] for name in stored if name in _STATE_OF_FIELD}
    return {state: state.read(stored) for state in states}


def write_guard_states(states: Iterable[GuardState]) -> dict[str, Any]:
    return {name: value for state in states for name, value in state.to_json().items()}


def nodes_needed_by_guards(workload: Workload, snapshot: Snapshot) -> set[str]:
    return {node for guard in GUARDS for node in guard.nodes_to_read(workload, snapshot)}


def observe(workload: Workload, context: GuardContext) -> Workload:
    for guard in GUARDS:
        workload = guard.observe(workload, context)
    return workload


def why_advice_only(workload: Workload, snapshot: Snapshot) -> Cause | None:
    """Return why the workload's pods are left alone: because of the sizer's spec, or because a guard says so."""
    if workload.spec.suspend:
        return _SUSPENDED
    if workload.spec.mode is Mode.RECOMMEND:
        return _RECOMMEND_ONLY
    return next(filter(None, (guard.advice_only(workload, snapshot) for guard in GUARDS)), None)


def collect_constraints(workload: Workload, pod_set: PodSet, context: GuardContext) -> list[Constraint]:
    return [constraint for guard in GUARDS for constraint in guard.constraints(workload, pod_set, context)]


def collect_holds(
    workload: Workload, pod_sets: Sequence[tuple[PodSet, RecommendationPair]], context: GuardContext
) -> tuple[Workload, Mapping[str, Sequence[Hold]]]:
    """Return the workload with its new guard state, and all holds by pod name."""
    by_pod: dict[str, list[Hold]] = {}
    for guard in GUARDS:
        workload, holds = guard.holds(workload, pod_sets, context)
        for pod, hold in holds.items():
            by_pod.setdefault(pod, []).append(hold)
    return workload, by_pod


def gate(
    workload: Workload, pods: Mapping[str, PodAllocation], context: GuardContext
) -> tuple[Workload, Mapping[str, PodAllocation]]:
    """Pass the allocations of this workload's pods through every guard."""
    for guard in GUARDS:
        workload, pods = guard.gate(workload, pods, context)
    return workload, pods


def collect_findings(
    workload: Workload, pod_set: PodSet, target: Recommendation, context: GuardContext
) -> list[Finding]:
    return [finding for guard in GUARDS for finding in guard.findings(workload, pod_set, target, context)]


def collect_new_pod_constraints(workload: Workload, snapshot: Snapshot) -> list[Constraint]:
    return [constraint for guard in GUARDS for constraint in guard.new_pod_constraints(workload, snapshot)]
