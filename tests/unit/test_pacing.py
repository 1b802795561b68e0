"""Tests back-off and the rolling usage window."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support import manifests as m
from verticalsizer.api.sizer import Sizer
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.times import DAY, HOUR
from verticalsizer.model.timing import Timing
from verticalsizer.prometheus.client import Series
from verticalsizer.prometheus.usage_window import Source, UsageWindow
from verticalsizer.reasons import Cause, Reason
from verticalsizer.reconciler.backoff import PodBackoff

POD, SIZER = Pod("web", (), {}, uid="1"), Sizer.parse(m.sizer())
REFUSED = Cause(Reason.RESIZE_REFUSED, "no")


def attempts(refusal, seconds):
    backoff, times = PodBackoff(), []
    for now in range(seconds):
        if not backoff.waiting([POD], [SIZER], now):
            backoff.record(POD, SIZER, {}, refusal, Timing(now, interval=1))
            times.append(now)
    return backoff, times


def test_a_refused_resize_waits_twice_as_long_each_time_up_to_a_ceiling():
    assert attempts(REFUSED, 100)[1] == [0, 2, 6, 14, 30, 62, 94]


def test_a_resize_that_is_undone_again_and_again_backs_off_too():
    backoff, times = attempts(None, 100)
    assert times == [0, 1, 3, 7, 15, 31, 63, 95]
    assert backoff.waiting([POD], [SIZER], 100)["1"].reason is Reason.RESIZE_REVERTED


def test_an_edit_of_the_sizer_ends_the_wait():
    assert not attempts(REFUSED, 100)[0].waiting([POD], [replace(SIZER, generation=2)], 100)


def test_the_window_keeps_the_busiest_replica_and_rolls_forward():
    track = UsageWindow(lookback=40, step=10, end=100, start_span=0)
    track.add(Resource.CPU, Source("a", "app"), Series({}, np.array([60, 70, 80, 90]), np.array([9, 1, 2, 3])), 0)
    track.add(Resource.CPU, Source("b", "app"), Series({}, np.array([80, 90]), np.array([5, 1])), 0)
    track.advance(110)
    samples = track.usage(0).containers["app"].samples[Resource.CPU]
    np.testing.assert_equal([samples.times, samples.values], [[80, 90, 100, 110], [5, 3, np.nan, np.nan]])
    track.advance(1000)
    assert not track.usage(0).containers


@pytest.mark.parametrize(
    ("is_present", "tail_from", "is_known"), [(True, 80, True), (False, 70, True), (False, 80, False)]
)
def test_a_run_is_forgotten_once_its_pod_is_gone_and_it_has_left_the_tail(is_present, tail_from, is_known):
    track, source = UsageWindow(lookback=100, step=10, end=100, start_span=20), Source("a", "app")
    track.add(Resource.CPU, source, Series({}, np.array([60, 70]), np.array([1, 1])), 60)
    track.forget_past_pods(lambda _: is_present, tail_from)
    track.add(Resource.CPU, source, Series({}, np.array([100]), np.array([5])), tail_from)
    assert track.usage(0).containers["app"].first_minutes == ({} if is_known else {100: 5})


@pytest.mark.parametrize("end", [10 * DAY, 10 * DAY + 300, 10 * DAY + 3300])
def test_older_memory_samples_are_kept_as_the_peak_of_their_hour(end):
    times = np.arange(end - DAY + 300, end + 1, 300)
    series = Series({}, times, np.random.default_rng(end).integers(1, 1000, len(times)).astype(float))
    window = UsageWindow(lookback=DAY, step=300, end=end, start_span=0, is_detailed=False)
    window.add(Resource.MEMORY, Source("a", "app"), series, 0)
    window.usage(0)
    window.advance(end)

    kept = Series({}, *window.usage(0).containers["app"].samples[Resource.MEMORY].present())

    def hourly_peaks(of):
        hours = (of.times - 1) // HOUR
        return {hour: of.values[hours == hour].max() for hour in set(hours)}

    assert hourly_peaks(kept) == hourly_peaks(series)
    np.testing.assert_equal(kept.values[-24:], series.values[-24:])
    assert len(kept.times) < 72
