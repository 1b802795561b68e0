"""Puts the starts and kills that a kubelet reports on our clock, if the clock of its node is behind.

Decisions compare those times with ours and the API server's. A kill that seems to be minutes old would count as
answered by the last resize, or as too old to restart its container for. A kubelet reports a kill within seconds, so one
that is older than that when it reaches the API server has the wrong time.

Times only move forward. If the correction is lost, as when the operator restarts, a kill looks older than it was, and
so is not answered twice.
"""

from dataclasses import replace

from verticalsizer.kube.container_state import MAX_CLOCK_SKEW, ContainerState
from verticalsizer.kube.pod import Pod

_REPORTED_WITHIN = 30  # Seconds.


def on_our_clock(pod: Pod, earlier: Pod | None, arrived: float | None) -> Pod:
    """Correct a pod that has just been parsed. `earlier` is what this function returned for its last version.

    `arrived` is when the API server got this status. It is None for a listing, which may show older events.
    """
    if not earlier or earlier.uid != pod.uid:
        return pod
    states = {
        name: _corrected(state, earlier.states.get(name, ContainerState()), arrived)
        for name, state in pod.states.items()
    }
    return pod if states == pod.states else replace(pod, states=states)


def _corrected(state: ContainerState, earlier: ContainerState, arrived: float | None) -> ContainerState:
    known = earlier.as_reported()
    is_same_start = state.started == known.started
    is_same_run = is_same_start and state.started and state.restarts == known.restarts
    start_delay = earlier.start_delay if is_same_start else _delay(state.started, arrived)
    if state.ended == known.ended:
        return state.delayed(start_delay, earlier.end_delay)
    return state.delayed(start_delay, 0 if is_same_run else _delay(state.ended, arrived))


def _delay(time: float, arrived: float | None) -> float:
    """Kubernetes cuts times down to whole seconds. We do too, or a kill would seem later than our answer to it."""
    delay = int(arrived) - time if time and arrived else 0
    return delay if _REPORTED_WITHIN < delay <= MAX_CLOCK_SKEW else 0
