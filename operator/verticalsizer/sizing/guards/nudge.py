"""Makes a rescue take effect on a container that was down when it came.

The kubelet raises the pod's own cgroup only when it resizes a running container (kubernetes#138760), so the
restarted container still runs under the old limit. Once it is seen running, it gets a resize by one Mi or one
millicore, and one back.
"""

from collections.abc import Mapping

from verticalsizer.model.clock import HOUR
from verticalsizer.model.moment import Moment
from verticalsizer.model.notes import Nudge
from verticalsizer.model.pod import QosClass
from verticalsizer.model.quantity import Resource
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizes import Side, Slot, request_and_limit
from verticalsizer.sizing.groups import Group
from verticalsizer.sizing.sharing.nodes import Move

_MOST_TRIES = 5
_MOST_PODS = 50
_CURED_AFTER = HOUR  # of running
_BEYOND_A_RESIZE = Cause(
    Reason.OOM_KILLED,
    "it is still being OOM-killed, and the kubelet applies a higher limit only to a running container. Delete the pod",
)


def with_nudges(group: Group, moves: Mapping[str, Move], moment: Moment) -> tuple[dict[str, Nudge], dict[str, Move]]:
    """The notes to keep, and the moves that differ."""
    nudges: dict[str, Nudge] = {}
    changed = {}
    for pod in group.pods:
        move, last = moves.get(pod.name), group.notes.nudges.get(pod.name)
        if not move or not (last := last or _raised_while_down(move)) or len(nudges) == _MOST_PODS:
            continue
        state, resources = pod.states.get(last.container), list(Resource) if last.cpu else [Resource.MEMORY]
        slots = [slot for each in resources for slot in request_and_limit(last.container, each) if slot in move.sizes]
        if not state or (state.started and moment.now - state.started > _CURED_AFTER):
            continue
        nudges[pod.name] = last
        is_at_size = all(pod.sizes.get(slot) == move.sizes.get(slot) for slot in slots)
        if any(pod.sizes.get(slot) != pod.reported.get(slot) for slot in slots):
            is_nudged = all(abs(move.sizes[slot] - pod.sizes.get(slot, 0)) <= slot.resource.unit for slot in slots)
            if last.tries and is_nudged:  # or the two would cancel out
                changed[pod.name] = move._replace(sizes=pod.sizes)
        elif not is_at_size or state.restarts == last.restarts:
            continue
        elif not state.started:
            changed |= {pod.name: move._replace(hold=_BEYOND_A_RESIZE)} if state.oom_killed and not last.tries else {}
        elif last.tries < _MOST_TRIES and last.container not in pod.rescued_by_restart:
            nudged = {
                slot: move.sizes[slot] - slot.resource.unit
                for slot in slots
                if slot.side is Side.REQUEST or move.goal.tier is QosClass.GUARANTEED
            }
            changed[pod.name] = move._replace(sizes={**move.sizes, **nudged})
            nudges[pod.name] = last._replace(restarts=state.restarts, tries=last.tries + 1)
    return nudges, changed


def _raised_while_down(move: Move) -> Nudge | None:
    for name, state in move.pod.states.items():
        limits = (Slot(name, Side.LIMIT, resource) for resource in Resource)
        raised = [slot.resource for slot in limits if move.sizes.get(slot, 0) > move.pod.sizes.get(slot, 0) > 0]
        if raised and not state.started and (state.oom_killed or state.last_run):
            return Nudge(name, state.restarts, 0, cpu=Resource.CPU in raised)
    return None
