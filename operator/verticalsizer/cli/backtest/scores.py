"""Replays a workload's usage history, and scores the resulting sizes against today's sizes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from verticalsizer.cli.backtest.replay import replay
from verticalsizer.cli.shared.dry_run import DryRun
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.sizes import Json, Side, Sizes, Slot
from verticalsizer.kube.times import DAY, HOUR
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.workload import Workload
from verticalsizer.usage.data_quality import counted_samples

Array = NDArray[np.float64]


class SizeSeries(NamedTuple):
    """The request and the limit of one resource at each sample, in cores or bytes. NaN means that it is not set."""

    request: Array
    limit: Array


class ResourceSeries(NamedTuple):
    """The usage of one resource, alongside today's size and the replayed size."""

    usage: Array
    today: SizeSeries
    sized: SizeSeries


@dataclass(frozen=True, slots=True)
class Backtest:
    """The result of replaying one container's history."""

    namespace: str
    workload: Ref
    container: str
    pods: int
    times: NDArray[np.int64]
    lines: dict[Resource, ResourceSeries]
    resizes: int

    def scores(self) -> Json:
        """Return the figures for today's size and for the replayed size, as plain data."""
        head = {"namespace": self.namespace, "kind": self.workload.kind, "name": self.workload.name}
        days = float(self.times[-1] - self.times[0]) / DAY
        head_figures = {"container": self.container, "pods": self.pods, "days": round(days, 1), "resizes": self.resizes}
        return head | head_figures | {way: self._score(way) for way in ("today", "sized")}

    def _score(self, way: str) -> Json:
        score: dict[str, float | None] = {}
        for resource, line in self.lines.items():
            seen, request = ~np.isnan(line.usage), np.nan_to_num(getattr(line, way).request)
            score[f"{resource}Reserved"] = round(float(request[seen].mean()), 3 if resource is Resource.CPU else None)
            score[f"{resource}OverPercent"] = round(float((line.usage > request)[seen].mean() * 100), 2)
        memory = self.lines[Resource.MEMORY]
        score["oomDays"] = len(np.unique(self.times[memory.usage > getattr(memory, way).limit] // DAY))
        return score


def backtests(run: DryRun, workload: Workload, period: int) -> Iterator[Backtest]:
    """Yield a Backtest for each managed container. The hours before the first recommendation are not scored."""
    usage = {
        name: each for name, each in run.usage[workload.ref].containers.items() if len(each.samples) == len(Resource)
    }
    end = int(run.snapshot.taken_at) // HOUR * HOUR + HOUR
    start = end - -(-period // HOUR) * HOUR
    sizer = run.sizers[workload.key.sizer]
    hours = list(replay(sizer, workload.ref, workload.newest, usage, run.snapshot, range(start, end, HOUR)))
    first = next((index for index, sizes in enumerate(hours) if sizes is not None), len(hours))
    hours, start = hours[first:], start + first * HOUR
    for name in (name for name in workload.managed_containers if name in usage):
        samples = counted_samples(usage[name], workload.spec.ignore_before)
        times = samples[Resource.CPU].times
        scored = times > start
        values = {resource: each.values[scored].astype(float) for resource, each in samples.items()}
        if not hours or any(np.isnan(each).all() for each in values.values()):
            continue
        hour = (times[scored] - 1 - start) // HOUR
        lines = {
            resource: ResourceSeries(
                values[resource],
                *(_course(way, name, resource, hour) for way in ([workload.newest.sizes] * len(hours), hours)),
            )
            for resource in Resource
        }
        own = [{slot: n for slot, n in (sizes or {}).items() if slot.container == name} for sizes in hours]
        resizes = sum(before != after for before, after in pairwise(own))
        yield Backtest(run.snapshot.namespace, workload.ref, name, len(workload.pods), times[scored], lines, resizes)


def totals(scores: Sequence[Json]) -> Json:
    """Combine the containers' scores.

    Reserved amounts are summed over all of today's pods. Percentages are averaged over the containers.
    """

    def total(way: str) -> Json:
        sums = {key: sum(each[way][key] * each["pods"] for each in scores) for key in ("cpuReserved", "memoryReserved")}
        means = {key: np.mean([each[way][key] for each in scores]) for key in ("cpuOverPercent", "memoryOverPercent")}
        figures = {key: round(float(value), 3) for key, value in (sums | means).items()}
        return figures | {"oomDays": sum(each[way]["oomDays"] for each in scores)}

    return {"resizes": sum(each["resizes"] for each in scores), "today": total("today"), "sized": total("sized")}


def _course(hours: Sequence[Sizes | None], container: str, resource: Resource, hour: NDArray[np.int64]) -> SizeSeries:
    slots = (Slot(container, side, resource) for side in Side)
    return SizeSeries(
        *(np.array([((sizes or {}).get(slot) or np.nan) / 1000 for sizes in hours])[hour] for slot in slots)
    )
