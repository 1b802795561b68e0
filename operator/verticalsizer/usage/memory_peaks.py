"""The highest memory use of each recent week. Status stores these, so they outlast Prometheus's retention."""

from collections.abc import Iterable

import numpy as np

from verticalsizer.api.status_stored import Peak, Peaks
from verticalsizer.kube.quantity import BYTE, MI, round_up
from verticalsizer.kube.times import DAY, HOUR, WEEK
from verticalsizer.model.samples import Samples
from verticalsizer.model.usage_stats import highest_peak

# Five weeks cover a monthly job. A week's highest peak stands for the lower ones later in that week, so it is kept
# one week longer.
_REMEMBERED_FOR = 35 * DAY + WEEK


def updated_peaks(earlier: Peaks | None, memory: Samples, live_bytes: float, ignore_before: float, now: float) -> Peaks:
    """Add the window's highest sample, and the present usage with page cache, to the stored peaks."""
    times, values = memory.present()
    latest_highest = len(values) - 1 - int(np.argmax(values[::-1]))
    working_set = Peak(time=int(times[latest_highest]), memory=round_up(round(values[latest_highest] * BYTE), MI))
    with_cache = Peak(time=now, memory=round_up(round(live_bytes) * BYTE, MI))
    since = max(now - _REMEMBERED_FOR, ignore_before + HOUR)  # A peak may carry the time at which its hour ended.
    earlier = earlier or Peaks()
    return Peaks(
        working_set=_with_peak(earlier.working_set, working_set, since),
        with_cache=_with_peak(earlier.with_cache, with_cache, since),
    )


def _with_peak(earlier: Iterable[Peak] | None, new: Peak, since: float) -> list[Peak] | None:
    """Keep the highest peak of each week, and of those only the ones that no later week has reached."""
    candidates = [*(peak for peak in earlier or () if peak.time >= since), new]
    by_week = {peak.time // WEEK: peak for peak in sorted(candidates, key=lambda peak: (peak.memory, -peak.time))}
    weekly = [by_week[week] for week in sorted(by_week)]
    return [peak for index, peak in enumerate(weekly) if peak.memory > highest_peak(weekly[index + 1 :])] or None
