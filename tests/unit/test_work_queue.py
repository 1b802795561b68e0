"""Tests the work queue, and how often the passing of time puts a namespace on it."""

import threading

import pytest

from verticalsizer.controller.periods import Periods
from verticalsizer.controller.work_queue import Job, WorkQueue


class Recorder:
    """A job that records its keys. `outcomes` has what the first runs for a key do."""

    def __init__(self, outcomes=None, **options):
        self.seen, self._outcomes, self._finished = [], outcomes or {}, threading.Semaphore(0)
        self.job = Job(self._run, **options)

    def _run(self, key):
        self.seen.append(key)
        try:
            return self._outcomes[key].pop(0)() if self._outcomes.get(key) else True
        finally:
            self._finished.release()

    def await_runs(self, number):
        assert all(self._finished.acquire(timeout=30) for _ in range(number))


def test_a_slow_key_delays_no_other_key_or_job_and_its_requests_merge():
    started, release = threading.Event(), threading.Event()
    first, other = Recorder({"slow": [lambda: started.set() or release.wait()]}, workers=2), Recorder()
    queue = WorkQueue(first.job, other.job)
    queue.start()
    queue.request(first.job, "slow")
    assert started.wait(30)
    for key in ("slow", "slow", "fine"):
        queue.request(first.job, key)
    queue.request(other.job, "slow")
    first.await_runs(1)
    other.await_runs(1)
    release.set()
    first.await_runs(2)
    queue.stop(first.job, 30)
    assert (first.seen, other.seen) == (["slow", "fine", "slow"], ["slow"])


def test_a_run_that_fails_or_raises_is_tried_again_until_it_succeeds():
    recorder = Recorder({"broken": [lambda: False, lambda: 1 / 0]})
    queue = WorkQueue(recorder.job)
    queue.start()
    queue.request(recorder.job, "broken")
    recorder.await_runs(3)
    queue.stop(recorder.job, 30)
    assert recorder.seen == ["broken"] * 3


def test_urgent_requests_go_first_in_the_order_asked_and_need_no_rest():
    recorder = Recorder(rest=3600)
    queue = WorkQueue(recorder.job)
    for key, urgent in (("calm", False), ("x", True), ("y", True), ("y", True), ("x", False)):
        queue.request(recorder.job, key, urgent=urgent)
    queue.start()
    recorder.await_runs(3)
    queue.request(recorder.job, "calm")
    queue.request(recorder.job, "x", urgent=True)
    queue.request(recorder.job, "new")
    recorder.await_runs(2)
    queue.stop(recorder.job, 30)
    assert recorder.seen == ["x", "y", "calm", "x", "new"]


PERIODS = {
    "a small fleet is visited in every interval": (40, 5, (1, 1)),
    "a reconcile follows a read": (1100, 5, (5, 5)),
    "a large fleet has the longest periods": (100_000, 300, (5, 15)),
    "no step goes unread": (100_000, 2, (2, 14)),
    "an interval may be longer than a step": (100_000, 0, (1, 15)),
}


@pytest.mark.parametrize(("containers", "intervals_per_step", "expected"), PERIODS.values(), ids=PERIODS)
def test_periods(containers, intervals_per_step, expected):
    assert Periods.for_fleet(containers, intervals_per_step) == expected


def test_routine_reconciles_are_spread_over_the_reads_and_survive_a_skipped_interval():
    periods, names = Periods(5, 15), [f"team-{number}" for number in range(300)]
    due = {now: [name for name in names if periods.is_reconcile_due(name, now - 1, now)] for now in range(1, 16)}
    assert sorted(name for each in due.values() for name in each) == sorted(names)
    assert [now for now, each in due.items() if each] == [now for now in due if periods.is_read_due(now - 1, now)]
    assert max(map(len, due.values())) < 130
    assert all(periods.is_reconcile_due(name, 3, 6) for name in due[5])
