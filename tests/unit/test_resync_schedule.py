"""Tests which namespaces a resync visits."""

from collections import Counter

import pytest

from verticalsizer.controller.resync_schedule import ResyncState, due_namespaces
from verticalsizer.prometheus.query_batch import batch_namespaces

NAMES = [f"team-{index}" for index in range(300)]


def after_sweeps(count, names, *, queued=(), busy=()):
    """Run this many resyncs. Return how often each namespace had its history read, and was reconciled."""
    read_at, reconciled_at, readings, passes = dict.fromkeys(names, 0), dict.fromkeys(names, 0), Counter(), Counter()
    for now in range(1, count + 1):
        states = {name: ResyncState(now - read_at[name], now - reconciled_at[name], name in busy) for name in names}
        for name, then_reconcile in due_namespaces(states, queued, resyncs_per_step=5).items():
            read_at[name], reconciled_at[name] = now, now if then_reconcile else reconciled_at[name]
            readings[name] += 1
            passes[name] += then_reconcile
    return {readings[name] for name in names}, {passes[name] for name in names}


def test_namespaces_at_rest_are_read_every_five_sweeps_and_planned_every_fifteen():
    assert after_sweeps(30, NAMES) == ({6}, {2})


@pytest.mark.parametrize(("names", "busy"), [(NAMES[:5], ()), (NAMES, NAMES)], ids=["a small fleet", "work under way"])
def test_some_are_visited_in_every_sweep(names, busy):
    assert after_sweeps(10, names, queued=names[:5], busy=busy) == ({10}, {10})


def test_a_backlog_gets_no_work_that_is_not_due():
    assert after_sweeps(4, NAMES, queued=NAMES[:100], busy=NAMES[:100]) == ({0}, {0})


@pytest.mark.parametrize(("busy", "passes"), [((), 2), (NAMES, 8)])
def test_a_backlog_that_never_ends_starves_no_namespace(busy, passes):
    readings, planned = after_sweeps(44, NAMES, queued=NAMES, busy=busy)
    assert readings == {8}
    assert min(planned) >= passes


def test_work_under_way_goes_on_behind_the_backlog_of_others():
    states = {name: ResyncState(1, 1, needs_reconcile=True) for name in NAMES}
    assert due_namespaces(states, NAMES[1:], resyncs_per_step=5) == {NAMES[0]: True}


@pytest.mark.parametrize(
    ("containers", "needs", "sizes"),
    [
        pytest.param([30] * 26, [0] * 26, [12, 12, 2], id="twelve namespaces at most"),
        pytest.param([200] * 5, [0] * 5, [2, 2], id="450 containers at most, and one alone is no company"),
        pytest.param([1, 226, 1], [0] * 3, [2], id="a large one stays alone"),
        pytest.param([1] * 5, [0, 1, 0, 1, 0], [3, 2], id="only those that need the same queries"),
    ],
)
def test_small_namespaces_are_read_in_company(containers, needs, sizes):
    groups = batch_namespaces(dict(zip(NAMES, containers, strict=False)), dict(zip(NAMES, needs, strict=False)))
    assert list(map(len, groups)) == sizes
