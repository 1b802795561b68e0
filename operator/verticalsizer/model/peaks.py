"""The highest memory use of each recent week. It is kept in status, so it outlasts what Prometheus keeps."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from verticalsizer.model.clock import DAY, HOUR, WEEK, format_time, parse_time
from verticalsizer.model.quantity import MI, Resource, format_quantity, parse_quantity, round_up
from verticalsizer.model.sizes import Json

# Long enough for a monthly job. A week's highest peak stands for the lower ones after it, so it stays a week longer.
_REMEMBERED = 35 * DAY + WEEK


class Peak(NamedTuple):
    time: float
    amount: int


class Peaks(NamedTuple):
    """Of one container, oldest first. Each is higher than all later ones."""

    working_set: Sequence[Peak] = ()
    with_cache: Sequence[Peak] = ()

    @classmethod
    def parse(cls, written: Json) -> Self:
        lists = (written.get(key, ()) for key in ("workingSet", "withCache"))
        return cls(*([Peak(parse_time(p["time"]), parse_quantity(p["memory"])) for p in each] for each in lists))

    def written(self) -> Json:
        return {
            key: [{"time": format_time(time), "memory": format_quantity(Resource.MEMORY, n)} for time, n in peaks]
            for key, peaks in (("workingSet", self.working_set), ("withCache", self.with_cache))
            if peaks
        }


def highest(peaks: Iterable[Peak]) -> int:
    return max((peak.amount for peak in peaks), default=0)


def with_peak(earlier: Iterable[Peak], new: Peak, ignore_before: float, now: float) -> list[Peak]:
    """The peaks still worth remembering, once this one is added."""
    since = max(now - _REMEMBERED, ignore_before + HOUR)  # a peak may be dated at the end of its hour
    counted = [*(peak for peak in earlier if peak.time >= since), Peak(int(new.time), round_up(new.amount, MI))]
    by_week = {peak.time // WEEK: peak for peak in sorted(counted, key=lambda peak: (peak.amount, -peak.time))}
    weekly = sorted(by_week.values())
    return [peak for index, peak in enumerate(weekly) if peak.amount > highest(weekly[index + 1 :])]
