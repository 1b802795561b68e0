"""The plan for one namespace: a pure function of its snapshot, its history and the time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from verticalsizer.model.pod import Pod, Ref
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizes import Sizes
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.usage import WorkloadUsage
from verticalsizer.sizing.actions.steps import Step, kubelet_hold, next_steps
from verticalsizer.sizing.goals.tier import obstacle
from verticalsizer.sizing.groups import Group
from verticalsizer.sizing.rules.quota import Cost, Ledger, charge, combined, increase
from verticalsizer.sizing.sharing.claim import Claim
from verticalsizer.sizing.sharing.share import Grant, share
from verticalsizer.sizing.wish import Wish, wishes_of


@dataclass(frozen=True, slots=True)
class Resize:
    group: Group
    pod: Pod
    sizes: Sizes


@dataclass(frozen=True, slots=True)
class WorkloadPlan:
    group: Group
    target: Grant  # for pods like its newest
    holds: Mapping[str, Cause]  # by the name of each pod that does not run at its target
    class_obstacle: str | None  # what keeps even a new pod out of the target class

    @property
    def lacks_history(self) -> bool:
        return not all(estimate.figures for estimate in self.target.goal.cohort.estimates.values())


@dataclass(frozen=True, slots=True)
class Plan:
    workloads: Sequence[WorkloadPlan]
    resizes: Sequence[Resize]
    failures: Sequence[tuple[Group, Exception]]


def plan(
    snapshot: Snapshot,
    groups: Sequence[Group],
    usage: Mapping[Ref, WorkloadUsage],
    now: float,
    resting: Mapping[str, Cause] | None = None,
) -> Plan:
    """`resting` holds the uids of pods that get no write for now, with the reason."""
    resting = resting or {}
    stuck = {pod.uid for pod in snapshot.pods if pod.uid in resting or (pod.resize and pod.resize.reason)}
    wishes: list[Wish] = []
    failures = []
    for group in groups:
        try:
            wishes += wishes_of(group, usage.get(group.workload, WorkloadUsage()), snapshot, stuck, now)
        except Exception as error:  # one workload that we cannot handle must not stop the others
            failures.append((group, error))

    ledger = Ledger.counted(snapshot.quotas, snapshot.pods, now)
    grants = _grants(wishes, ledger, snapshot)
    ledger = ledger.spendable()
    resizes = []
    holds: dict[tuple[str, Ref], dict[str, Cause]] = defaultdict(dict)
    for wish in sorted(wishes, key=_turn):
        group = wish.cohort.group
        for pod, step in zip(wish.cohort.pods, _steps(wish, grants, ledger, snapshot), strict=True):
            if step.sizes and pod.uid in resting:
                step = Step(None, resting[pod.uid])
            if step.sizes:
                resizes.append(Resize(group, pod, step.sizes))
                ledger = ledger.after(increase(snapshot.quotas, pod, step.sizes))
            if step.hold:
                holds[group.sizer.name, group.workload][pod.name] = step.hold

    workloads = [
        WorkloadPlan(group, grant, holds[group.sizer.name, group.workload], _class_obstacle(grant, snapshot))
        for wish in wishes
        if wish.cohort.shape is (group := wish.cohort.group).newest and (grant := grants[wish.target])
    ]
    return Plan(workloads, resizes, failures)


def _turn(wish: Wish) -> tuple[bool, int]:
    # A pod that lacks a value may need room for it before it can shrink, and others count on that shrink.
    shape = wish.cohort.shape
    return not (wish.resize and wish.resize.goal.ranges.keys() - shape.sizes.keys()), -shape.priority


def _grants(wishes: Sequence[Wish], ledger: Ledger, snapshot: Snapshot) -> dict[Claim, Grant]:
    """Resizes share the quota first. Advice gets what they leave, so that it never takes room from them."""

    def charged(wish: Wish) -> Cost:
        return combined(*((1, charge(snapshot.quotas, pod, pod.sizes)) for pod in wish.cohort.pods))

    granted, ledger = share({wish.resize: charged(wish) for wish in wishes if wish.resize}, ledger, snapshot)
    grants = {grant.claim: grant for grant in granted}

    def counted(wish: Wish) -> Cost:
        if wish.resize and grants[wish.resize].affordable:
            return wish.resize.cost_at(grants[wish.resize].goal.sizes)
        # A workload with no pods holds no quota, and is only asked to fit with its growth.
        return (
            charged(wish) if wish.cohort.pods else charge(snapshot.quotas, wish.cohort.shape, wish.cohort.shape.sizes)
        )

    advised, _ = share({w.target: counted(w) for w in wishes if w.target is not w.resize}, ledger, snapshot)
    return grants | {grant.claim: grant for grant in advised}


def _steps(wish: Wish, grants: Mapping[Claim, Grant], ledger: Ledger, snapshot: Snapshot) -> Iterator[Step]:
    pods, target = wish.cohort.pods, grants[wish.target].goal.sizes
    grant = grants[wish.resize] if wish.resize else None
    moves = [(pod, grant.claim.sizes_of(pod, grant.goal.sizes) if grant else pod.sizes) for pod in pods]
    for pod, step in zip(pods, next_steps(moves, grant.claim.least if grant else {}, ledger, snapshot), strict=True):
        if pod.sizes == target:
            yield Step(None, kubelet_hold(pod))
        elif not grant:
            yield Step(None, wish.hold)
        elif not grant.affordable and step.hold and step.hold.reason is Reason.WAITING_FOR_QUOTA:
            yield Step(None, step.hold._replace(reason=Reason.QUOTA_CONFLICT))
        else:
            yield Step(step.sizes, step.hold or wish.hold)


def _class_obstacle(grant: Grant, snapshot: Snapshot) -> str | None:
    if not grant.affordable and grant.shortfalls:
        quota = grant.shortfalls[0].quota
        return f"ResourceQuota {quota.name} has too little room in {quota.key}"
    return obstacle(grant.goal, snapshot)
