"""Decides whether a change in the cluster calls for a reconcile of its namespace, and how soon."""

from verticalsizer.api.sizer import Sizer
from verticalsizer.api.slice import Slice
from verticalsizer.client.leftovers import is_leftover
from verticalsizer.client.watch_cache import Change
from verticalsizer.kube.container_state import ContainerState
from verticalsizer.kube.pod import Pod


def is_cleanup(change: Change) -> bool:
    """Whether a finished pod or an old ReplicaSet has only been edited or deleted."""
    return is_leftover(change.before) and (change.after is None or is_leftover(change.after))


def is_status_write(change: Change) -> bool:
    before, after = change.before, change.after
    if isinstance(before, Sizer) and isinstance(after, Sizer):
        return (before.uid, before.generation, before.created) == (after.uid, after.generation, after.created)
    return isinstance(before or after, Slice)


def is_new_kill(change: Change, now: float) -> bool:
    """Whether the change shows an OOM kill, or the restart after one. No node's clock is needed to tell that."""
    before, after = change.before, change.after
    if not isinstance(after, Pod):
        return False
    if not isinstance(before, Pod):
        return any(state.was_just_killed(now) for state in after.states.values())
    return any(
        state.oom_killed and state != before.states.get(name, ContainerState())._replace(ready=state.ready)
        for name, state in after.states.items()
    )
