"""`InPlaceOrRecreate`: whether one pod of a workload may be evicted, or restarted by a resize, now."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from verticalsizer.model.moment import Moment
from verticalsizer.model.owner import Owner
from verticalsizer.model.pod import Pod, QosClass
from verticalsizer.model.published import Recreation
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizes import Side, Sizes
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.actions.creation import admission_cost, size_new_pod
from verticalsizer.sizing.goals.dead_band import is_close
from verticalsizer.sizing.goals.goal import Goal
from verticalsizer.sizing.groups import Group
from verticalsizer.sizing.rules.admission import refusal_of_resize
from verticalsizer.sizing.rules.node_room import node_ledger, seats_for
from verticalsizer.sizing.rules.qos import qos_class
from verticalsizer.sizing.rules.quota import Ledger, charge, combined
from verticalsizer.sizing.rules.template import as_created

NO_WEBHOOK = Cause(Reason.WEBHOOK_NOT_SERVING, "the webhook is not serving, so a new pod would be no different")
_UNPUBLISHED = Cause(Reason.RECREATING, "its target has to be published first")
_MOST_FRUITLESS = 3
_CURED_BY_A_NEW_POD = (
    Reason.NEW_POD_REQUIRED,
    Reason.RESIZE_UNSUPPORTED,
    Reason.LIMIT_RANGE_CONFLICT,
    Reason.QUOTA_CONFLICT,
    Reason.NODE_TOO_SMALL,
    Reason.NODE_FULL,
    Reason.RESIZE_INFEASIBLE,
)


class Candidate(NamedTuple):
    pod: Pod
    cause: Cause  # why no quiet resize reaches its target
    restart_to: Sizes | None = None  # where a resize that restarts a container does


@dataclass(frozen=True, slots=True)
class Disruption:
    group: Group
    candidate: Candidate
    record: Recreation


def needs_new_pod(pod: Pod, hold: Cause, target: Goal) -> bool:
    """Only for a difference that the dead band would not skip, in a pod that the webhook can size."""
    if hold.reason is Reason.OOM_KILLED:
        return True
    if hold.reason not in _CURED_BY_A_NEW_POD or pod.pod_level:
        return False
    sizes = target.sizes
    return (
        qos_class(pod, pod.sizes) is not target.tier
        or pod.sizes.keys() != sizes.keys()
        or not all(is_close(pod.sizes[slot], sizes[slot]) for slot in target.ranges)
    )


def next_disruption(
    candidates: Sequence[Candidate], pods_left: int, target: Goal, ledger: Ledger, snapshot: Snapshot, moment: Moment
) -> Disruption | Cause:
    """The oldest pod that may go, or why none may. `pods_left` are all that are not at their target."""
    group, last = target.cohort.group, target.cohort.group.published.recreation
    fruitless = last.fruitless + 1 if last and pods_left >= last.pods_left else 0
    if hold := next(_reasons_to_wait(candidates[0].pod, target, fruitless, snapshot, moment), None):
        return hold
    holds = []
    for candidate in candidates:
        if candidate.restart_to:
            hold = refusal_of_resize(candidate.pod, candidate.restart_to, snapshot, ledger)
        else:
            hold = _replacement_obstacle(candidate.pod, target, ledger, snapshot)
        if not hold:
            return Disruption(group, candidate, Recreation(moment.now, pods_left, fruitless))
        holds.append(hold)
    return holds[0]


def _reasons_to_wait(pod: Pod, target: Goal, fruitless: int, snapshot: Snapshot, moment: Moment) -> Iterator[Cause]:
    group = target.cohort.group
    owner = snapshot.owners.get(pod.controller) if pod.controller else None
    if not owner or group.is_batch:
        what = "a Job's pod" if group.is_batch else "a pod that no ReplicaSet, StatefulSet or DaemonSet would replace"
        yield Cause(Reason.NOT_EVICTABLE, f"we never evict or restart {what}. Its successor gets the target")
        return
    top = snapshot.owners.get(group.workload, owner)
    if top.replicas < 2 and not group.spec.disrupts_sole_replica:
        yield Cause(Reason.SOLE_REPLICA, "it is the only replica. Restart it, or set evictSoleReplica: true")
    if unsteady := _unsteady(pod, group, top, owner, snapshot, moment):
        yield Cause(Reason.WAITING_FOR_REPLICAS, f"pods go one at a time, and {unsteady}")
    if fruitless >= _MOST_FRUITLESS:
        yield Cause(
            Reason.REPLACEMENTS_UNCHANGED,
            f"{fruitless} replacements in a row came back without the target, so evictions have stopped. "
            "Look for another webhook that changes them, then edit the sizer to try again",
        )
    for estimate in target.cohort.estimates.values():
        if estimate.doubt and not _is_down_for_good(pod, group):
            yield Cause(Reason.NO_RECOMMENDATION, "no pod is evicted or restarted while the history is in doubt")


def _is_down_for_good(pod: Pod, group: Group) -> bool:
    """In an OOM loop that no resize ends, so its going costs nothing."""
    is_killed = any(state.oom_killed for state in pod.states.values())
    return pod.name in group.notes.nudges and pod.ready_since is None and is_killed


def _unsteady(going: Pod, group: Group, top: Owner, owner: Owner, snapshot: Snapshot, moment: Moment) -> str | None:
    pods = [pod for pod in snapshot.pods if snapshot.workload_of(pod) == group.workload and not pod.finished]
    last = group.published.recreation
    if last and moment.now - last.time < moment.interval:
        return "one has just gone"
    for pod in pods:
        if pod.live and _is_down_for_good(pod, group) and _is_down_for_good(going, group):
            continue
        if not pod.live or pod.ready_since is None or moment.now - pod.ready_since < owner.min_ready:
            return f"pod {pod.name} is not ready"
        if pod.resize and not pod.resize.reason:
            return f"pod {pod.name} is being resized"
    if len(pods) < top.replicas:
        return "a replica is missing"
    return "a rollout is under way" if top.rolling_out or len({pod.controller for pod in pods}) > 1 else None


def _replacement_obstacle(pod: Pod, target: Goal, ledger: Ledger, snapshot: Snapshot) -> Cause | None:
    """Asks the webhook's own function what the replacement would be."""
    group = target.cohort.group
    if not snapshot.webhook_serving:
        return NO_WEBHOOK
    if any(group.published.target.get(slot) != target.sizes[slot] for slot in target.ranges):
        return _UNPUBLISHED
    assert pod.controller
    new = as_created(snapshot.owners[pod.controller], pod, snapshot, group.published.template)
    nodes = node_ledger((other for other in snapshot.pods if other.uid != pod.uid), snapshot)
    before = Ledger({**ledger.room, **Ledger.shown(snapshot.pod_counts).room, **nodes.room})
    after = before.after(combined((-1, charge(snapshot.quotas, pod, pod.sizes))))
    # A ReplicaSet tries at once, while the old pod is still charged, and again when it is gone.
    for room in (before, after) if pod.controller.kind == "ReplicaSet" else (after,):
        sizes = size_new_pod(new, group.workload, room, snapshot)
        if sizes is None:
            return _UNPUBLISHED
        if not (full := room.exceeded_by(admission_cost(new, sizes, snapshot))):
            break
    assert sizes is not None
    if full or not _is_a_gain(pod, new, sizes, target):
        full = full or room.exceeded_by(admission_cost(new, target.sizes, snapshot))
        kind = "" if full and full[0] in nodes.room else "ResourceQuota "
        cause = f"{kind}{full[0].name} has no room for" if full else "its template or a LimitRange rules out"
        return Cause(Reason.REPLACEMENT_WOULD_NOT_FIT, f"{cause} a replacement at the target")
    placed = replace(new, node=pod.node) if pod.placement.has_other_ties else new  # there it is known to be allowed
    if not any(nodes.how_many(seat, 1) for seat in seats_for(placed, sizes, snapshot)):
        return Cause(Reason.REPLACEMENT_WOULD_NOT_FIT, "no node has room for a replacement at the target")
    return None


def _is_a_gain(old: Pod, new: Pod, sizes: Sizes, target: Goal) -> bool:
    """A resize can finish a pod that has the right class and limits, unless its size was the trouble."""
    if qos_class(new, sizes) is not target.tier:
        return False
    if target.tier is QosClass.BEST_EFFORT or qos_class(old, old.sizes) is not target.tier:
        return True
    if old.sizes.keys() != target.sizes.keys():
        return old.sizes.keys() != sizes.keys()
    sized = [slot for slot in target.ranges if slot.side is Side.REQUEST]
    return all(is_close(min(sizes.get(slot, 0), target.sizes[slot]), target.sizes[slot]) for slot in sized)
