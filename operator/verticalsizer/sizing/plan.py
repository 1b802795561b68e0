"""The plan for one namespace: a pure function of its snapshot, its history and the time."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from verticalsizer.model.moment import Moment
from verticalsizer.model.pod import Pod, Ref
from verticalsizer.model.published import Recreation
from verticalsizer.model.quantity import Resource
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizes import Sizes
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.usage import WorkloadUsage
from verticalsizer.sizing.actions.disruption import Candidate, Disruption, needs_new_pod, next_disruption
from verticalsizer.sizing.actions.moves import Outcome, outcomes
from verticalsizer.sizing.allocation import QuotaUse, allocate
from verticalsizer.sizing.goals.savings import Savings
from verticalsizer.sizing.groups import Group
from verticalsizer.sizing.guards.advice import advice_only
from verticalsizer.sizing.guards.crashes import crash_loop
from verticalsizer.sizing.guards.kubelet import after_the_kubelet
from verticalsizer.sizing.guards.refusal import refused_creation
from verticalsizer.sizing.guards.trouble import unproven_start
from verticalsizer.sizing.guards.user_raises import raised_until
from verticalsizer.sizing.rules.quota import Ledger, increase
from verticalsizer.sizing.sharing.quotas import Grant
from verticalsizer.sizing.wish import Request, Wish, request_of

_NEW_KILL = 10  # seconds
_LASTING = (
    Reason.RECOMMEND_ONLY,
    Reason.SUSPENDED,
    Reason.INITIAL_ONLY,
    Reason.NEW_POD_REQUIRED,
    Reason.RESTART_REQUIRED,
    Reason.RESIZE_UNSUPPORTED,
    Reason.NOT_EVICTABLE,
    Reason.SOLE_REPLICA,
    Reason.MANAGED_BY_KUEUE,
    Reason.MANAGED_BY_VPA,
    Reason.INVALID_ANNOTATION,
)


@dataclass(frozen=True, slots=True)
class Resize:
    group: Group
    pod: Pod
    sizes: Sizes
    is_rescue: bool = False


@dataclass(frozen=True, slots=True)
class WorkloadPlan:
    group: Group
    target: Grant  # for pods like its newest
    holds: Mapping[str, Cause]  # by the name of each pod that does not run at its target
    class_obstacle: str | None  # what keeps even a new pod out of the target class
    by_node: Mapping[str, Grant] = field(default_factory=dict)  # for a DaemonSet
    advice_only: Cause | None = None
    resize: Grant | None = None  # what those pods get meanwhile, where no resize reaches the target
    recreation: Recreation | None = None  # to keep in status
    disruption: Disruption | None = None
    disruption_hold: Cause | None = None  # where the pods that need one stand
    unwell: Mapping[str, Cause] = field(
        default_factory=dict
    )  # by the name of each pod that crashes or has yet to start
    refusal: Cause | None = None  # of its pods, by the API server
    raised_until: float | None = None  # when the last floor that someone set ends
    savings: Savings = field(default_factory=dict)

    def refused(self, cause: Cause) -> "WorkloadPlan":
        """As it stands when its disruption is not allowed after all."""
        holds = {pod: cause if hold.reason is Reason.RECREATING else hold for pod, hold in self.holds.items()}
        return replace(self, holds=holds, disruption=None, disruption_hold=cause)

    def within_quota(self) -> "WorkloadPlan":
        """A target that quota cannot hold is replaced by what the pods will run at."""
        target, cohort = self.target, self.target.goal.cohort
        if not target.affordable:
            present = replace(target, goal=replace(target.goal, tier=cohort.tier, sizes=cohort.shape.sizes))
            target = self.resize if self.resize and self.resize.affordable else present
        return replace(self, target=target, by_node={n: g for n, g in self.by_node.items() if g.affordable})

    @property
    def lacks_history(self) -> bool:
        return not all(each.figures and not each.borrowed_from for each in self.target.goal.cohort.estimates.values())


@dataclass(frozen=True, slots=True)
class Plan:
    workloads: Sequence[WorkloadPlan]
    resizes: Sequence[Resize]
    failures: Sequence[tuple[Group, Exception]]
    quotas: Sequence[QuotaUse]
    surplus: Mapping[str, Mapping[Resource, int]]  # what `fillNode` holds on each node

    def is_at_rest(self, now: float) -> bool:
        """Whether only a change in the cluster or in usage, and not the clock, can give it work."""
        return not self.resizes and all(
            not workload.group.spec.fill_step_percent
            and not workload.unwell
            and all(hold.reason in _LASTING for hold in workload.holds.values())
            and not ((trial := workload.group.notes.trial) and (trial.end is None or now < trial.end))
            for workload in self.workloads
        )


def plan(snapshot: Snapshot, groups: Iterable[Group], usage: Mapping[Ref, WorkloadUsage], moment: Moment) -> Plan:
    stuck = {pod.uid for pod in snapshot.pods if pod.uid in moment.resting or (pod.resize and pod.resize.reason)}
    requests, failures = [], []
    for group in groups:
        try:
            requests.append(request_of(group, usage, snapshot, stuck, moment))
        except Exception as error:  # one workload that we cannot handle must not stop the others
            failures.append((group, error))
    try:
        allocation = allocate(requests, snapshot, moment)
    except Exception:
        faults = [_fault_of(request, snapshot, moment) for request in requests]
        failures += [(request.group, fault) for request, fault in zip(requests, faults, strict=True) if fault]
        requests = [request for request, fault in zip(requests, faults, strict=True) if not fault]
        allocation = allocate(requests, snapshot, moment)
    moves = dict(allocation.moves)
    for index, request in enumerate(requests):
        notes, changed = after_the_kubelet(request.group, allocation.moves, moment)
        requests[index] = replace(request, group=replace(request.group, notes=notes))
        moves |= changed

    ledger = Ledger.counted(snapshot.quotas, snapshot.pods, moment.now).spendable()
    resizes = []
    results: dict[tuple[str, Ref], list[Outcome]] = defaultdict(list)
    for group, wish in sorted(
        ((r.group, wish) for r in requests for wish in r.wishes), key=lambda each: _turn(each[1])
    ):
        for outcome in list(outcomes(wish, allocation.grants, moves, ledger, snapshot)):
            pod = outcome.pod
            if (outcome.send or outcome.restart_to) and pod.uid in moment.resting and not _is_new_kill(pod, moment):
                outcome = Outcome(pod, hold=moment.resting[pod.uid])
            if outcome.send:
                resizes.append(Resize(group, pod, outcome.send, moves[pod.name].goal.rescues(pod)))
                ledger = ledger.after(increase(snapshot.quotas, pod, outcome.send))
            results[group.sizer.name, group.workload].append(outcome)

    workloads: list[WorkloadPlan] = []
    for request in requests:
        group, first = request.group, request.wishes[0]
        grant, own = allocation.grants[first.target], results[group.sizer.name, group.workload]
        made = WorkloadPlan(
            group,
            grant,
            {outcome.pod.name: outcome.hold for outcome in own if outcome.hold},
            first.class_obstacle or _lack_of_quota(grant),
            by_node={w.cohort.node: allocation.grants[w.target] for w in request.wishes if w.cohort.node},
            advice_only=advice_only(group.spec, group.workload, group.newest, snapshot),
            resize=allocation.grants[first.resize] if first.resize else None,
            unwell={
                pod.name: cause
                for pod in group.pods
                if (cause := crash_loop(pod, group, moment.now) or unproven_start(pod, group, moment.now))
            },
            refusal=refused_creation(group, snapshot),
            raised_until=raised_until(group, moment.now),
            savings=request.savings,
        )
        is_taken = any(other.disruption and _compete(other, made, snapshot) for other in workloads)
        workloads.append(_with_disruption(made, own, is_taken, ledger, snapshot, moment))
    return Plan(workloads, resizes, failures, allocation.quotas, allocation.surplus)


def _fault_of(request: Request, snapshot: Snapshot, moment: Moment) -> Exception | None:
    """Whether this workload alone breaks the sharing of quota and nodes."""
    try:
        allocate([request], snapshot, moment)
    except Exception as error:
        return error
    return None


def _turn(wish: Wish) -> tuple[bool, bool, int]:
    # A pod that lacks a value may need room for it before it can shrink, and others count on that shrink.
    shape, is_rescue = wish.cohort.shape, wish.resize and any(map(wish.resize.goal.rescues, wish.cohort.pods))
    return not is_rescue, not (wish.resize and wish.resize.goal.ranges.keys() - shape.sizes.keys()), -shape.priority


def _is_new_kill(pod: Pod, moment: Moment) -> bool:
    """It cuts a back-off short, but for so short a time that a refusal is no hot loop."""
    return any(state.oom_killed and moment.now - state.oom_killed < _NEW_KILL for state in pod.states.values())


def _lack_of_quota(grant: Grant) -> str | None:
    lacks = (f"ResourceQuota {quota.name} has too little room in {quota.key}" for quota, _ in grant.shortfalls[:3])
    return None if grant.affordable else ", and ".join(lacks) or None


def _compete(one: WorkloadPlan, other: WorkloadPlan, snapshot: Snapshot) -> bool:
    """Two replacements that were each checked against the same room might not both fit."""
    return bool(snapshot.quotas) or one.group.workload == other.group.workload


def _with_disruption(
    made: WorkloadPlan, results: Sequence[Outcome], is_taken: bool, ledger: Ledger, snapshot: Snapshot, moment: Moment
) -> WorkloadPlan:
    group, target = made.group, made.target.goal
    if not group.spec.may_disrupt:
        return made
    owner = snapshot.owners.get(group.workload)
    is_done = not made.holds and not made.lacks_history and len(group.pods) >= (owner.replicas if owner else 2)
    made = replace(made, recreation=None if is_done else group.published.recreation)
    candidates = [
        Candidate(pod, hold, restart_to)
        for pod, send, hold, restart_to in sorted(results, key=lambda outcome: (outcome.pod.created, outcome.pod.name))
        if hold and not send and (restart_to or needs_new_pod(pod, hold, target))
    ]
    if not candidates:
        return made
    verdict = next_disruption(candidates, len(made.holds), target, ledger, snapshot, moment)
    disruption = verdict if isinstance(verdict, Disruption) and not is_taken else None
    why = verdict if isinstance(verdict, Cause) else Cause(Reason.RECREATING, "pods go one at a time")
    holds = {c.pod.name: Cause(why.reason, f"{c.cause.message.partition('. ')[0]}; {why.message}") for c in candidates}
    return replace(made, holds={**made.holds, **holds}, disruption=disruption, disruption_hold=why)
