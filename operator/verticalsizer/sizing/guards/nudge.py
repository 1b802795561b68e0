"""Makes a rescue take effect on a container that was down when it came.

The kubelet raises the pod's own cgroup only when it resizes a running container (kubernetes#138760), so the
restarted container is killed at the old limit. Once it is seen running, it gets a resize by one Mi, and one back.
"""

from collections.abc import Mapping

from verticalsizer.model.clock import HOUR
from verticalsizer.model.moment import Moment
from verticalsizer.model.notes import Nudge
from verticalsizer.model.pod import QosClass
from verticalsizer.model.quantity import MI, Resource
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizes import request_and_limit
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
        state, slots = pod.states.get(last.container), request_and_limit(last.container, Resource.MEMORY)
        if not state or (state.started and moment.now - state.started > _CURED_AFTER):
            continue
        nudges[pod.name] = last
        is_at_size = all(pod.sizes.get(slot) == move.sizes.get(slot) for slot in slots)
        if any(pod.sizes.get(slot) != pod.reported.get(slot) for slot in slots):
            if last.tries and abs(move.sizes[slots[0]] - pod.sizes[slots[0]]) <= MI:  # or the two would cancel out
                changed[pod.name] = move._replace(sizes=pod.sizes)
        elif not is_at_size or state.restarts == last.restarts:
            continue
        elif not state.started:
            changed |= {pod.name: move._replace(hold=_BEYOND_A_RESIZE)} if state.oom_killed and not last.tries else {}
        elif last.tries < _MOST_TRIES and last.container not in pod.rescued_by_restart:
            nudged = slots if move.goal.tier is QosClass.GUARANTEED else slots[:1]
            changed[pod.name] = move._replace(sizes={**move.sizes, **{slot: move.sizes[slot] - MI for slot in nudged}})
            nudges[pod.name] = Nudge(last.container, state.restarts, last.tries + 1)
    return nudges, changed


def _raised_while_down(move: Move) -> Nudge | None:
    for name, state in move.pod.states.items():
        limit = request_and_limit(name, Resource.MEMORY)[1]
        if state.oom_killed and not state.started and move.sizes.get(limit, 0) > move.pod.sizes.get(limit, 0) > 0:
            return Nudge(name, state.restarts, 0)
    return None
