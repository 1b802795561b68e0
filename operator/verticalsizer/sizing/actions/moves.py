"""From where a cohort's pods are to go, to what is sent now and what each pod is waiting for."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from verticalsizer.model.pod import Pod
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizes import Sizes
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.actions.steps import (
    kubelet_hold,
    next_steps,
    restart_required,
    without_refused_limits,
    without_restart,
)
from verticalsizer.sizing.goals.dead_band import is_close
from verticalsizer.sizing.goals.goal import Goal
from verticalsizer.sizing.rules.qos import qos_class
from verticalsizer.sizing.rules.quota import Ledger
from verticalsizer.sizing.sharing.claim import Claim
from verticalsizer.sizing.sharing.nodes import Move
from verticalsizer.sizing.sharing.quotas import Grant
from verticalsizer.sizing.wish import Wish


class Outcome(NamedTuple):
    pod: Pod
    send: Sizes | None = None
    hold: Cause | None = None  # why the pod is not at its target
    restart_to: Sizes | None = None  # the rest of its move, which restarts a container


def outcomes(
    wish: Wish, grants: Mapping[Claim, Grant], moves: Mapping[str, Move], ledger: Ledger, snapshot: Snapshot
) -> Iterator[Outcome]:
    pods, target = wish.cohort.pods, grants[wish.target].goal
    if not wish.resize:
        yield from (Outcome(pod, hold=kubelet_hold(pod) if _is_at(pod, target) else wish.hold) for pod in pods)
        return
    quiet = [(pod, without_refused_limits(pod, without_restart(pod, moves[pod.name].sizes), snapshot)) for pod in pods]
    for pod, step in zip(pods, next_steps(quiet, wish.resize.least, ledger, snapshot), strict=True):
        move = moves[pod.name]
        if step.hold and step.hold.reason is Reason.WAITING_FOR_QUOTA and not grants[wish.resize].affordable:
            yield Outcome(pod, hold=step.hold._replace(reason=Reason.QUOTA_CONFLICT))
        elif step.hold:
            is_final = move.hold and not step.sizes and step.hold.reason is Reason.POD_PENDING
            yield Outcome(pod, step.sizes, move.hold if is_final else step.hold)
        elif wish.hold and not _is_at(pod, target):
            yield Outcome(pod, hold=wish.hold)
        elif restart := restart_required(pod, pod.sizes, move.sizes):
            yield Outcome(pod, hold=restart, restart_to=move.sizes)
        else:
            yield Outcome(pod, hold=move.hold)


def _is_at(pod: Pod, target: Goal) -> bool:
    """Within the dead band, or above it in a value that is not to be lowered."""
    if qos_class(pod, pod.sizes) is not target.tier or pod.sizes.keys() != target.sizes.keys():
        return False
    return all(
        is_close(pod.sizes[slot], target.sizes[slot]) or target.sizes[slot] < pod.sizes[slot] <= allowed.spared
        for slot, allowed in target.ranges.items()
    )
