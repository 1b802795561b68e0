"""A resize that the kubelet will not make is taken back, as it holds quota and blocks every other change to the pod."""

from collections.abc import Mapping

from verticalsizer.model.clock import DAY
from verticalsizer.model.moment import Moment
from verticalsizer.model.notes import Notes, Withdrawal
from verticalsizer.model.pod import Pod
from verticalsizer.model.quantity import Resource
from verticalsizer.model.reasons import Cause
from verticalsizer.model.sizes import Side, Sizes, changes
from verticalsizer.sizing.actions.steps import is_stuck, kubelet_hold
from verticalsizer.sizing.groups import Group
from verticalsizer.sizing.sharing.nodes import Move

_MOST_REMEMBERED = 50


def without_retry(move: Move, notes: Notes, moment: Moment) -> Move:
    """Only what was withdrawn waits. Any other change, and a rescue, goes ahead."""
    pod, last = move.pod, notes.withdrawals.get(move.pod.name)
    if not last or moment.now >= last.until:
        return move
    running = {**pod.sizes, **pod.reported}
    held = {
        (slot.container, slot.resource)
        for slot, asked in last.asked.items()
        if slot in running and (asked - running[slot]) * (move.sizes[slot] - running[slot]) > 0
        if not (move.goal.is_rescue(slot) and slot.side is Side.LIMIT)
    }
    if not held:
        return move
    sizes = {
        slot: running.get(slot, n) if (slot.container, slot.resource) in held else n for slot, n in move.sizes.items()
    }
    return move._replace(sizes=sizes, hold=_withdrawn(last))


def withdrawals_of(group: Group, moves: Mapping[str, Move], moment: Moment) -> dict[str, Withdrawal]:
    """Those still worth remembering, and a new one for each pod that is stuck on what we still ask of it."""
    earlier = group.notes.withdrawals
    result = {
        p.name: earlier[p.name] for p in group.pods if p.name in earlier and moment.now < earlier[p.name].until + DAY
    }
    for pod in group.pods:
        hold, move = kubelet_hold(pod), moves.get(pod.name)
        if not hold or not move or not is_stuck(pod, moment) or not (asked := _at_fault(pod)):
            continue
        if all(move.sizes[slot] == amount for slot, amount in asked.items()):
            tries = result[pod.name].tries + 1 if pod.name in result else 1
            until = int(moment.now + min(moment.watch * 2 ** min(tries, 20), DAY))
            result[pod.name] = Withdrawal(hold.reason, until, tries, asked)
    return dict(sorted(result.items(), key=lambda item: -item[1].until)[:_MOST_REMEMBERED])


def _at_fault(pod: Pod) -> Sizes:
    """A lower memory limit is what the kubelet fails on, and growth is what it has no room for."""
    asked = {slot: amount for slot, amount in changes(pod.reported, pod.sizes).items() if slot in pod.reported}
    if pod.resize and pod.resize.reason == "Error":
        likely = {
            s: n for s, n in asked.items() if s.dimension == (Side.LIMIT, Resource.MEMORY) and n < pod.reported[s]
        }
    else:
        likely = {s: n for s, n in asked.items() if s.side is Side.REQUEST and n > pod.reported[s]}
    return likely or asked


def _withdrawn(last: Withdrawal) -> Cause:
    answer = last.reason.removeprefix("Resize")
    return Cause(last.reason, f"the kubelet answered {answer}, so the resize was withdrawn. It will be tried again")
