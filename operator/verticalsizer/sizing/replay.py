"""Sizes one workload hour by hour over its history, each time from the hours before alone."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from verticalsizer.model.clock import HOUR
from verticalsizer.model.published import Published
from verticalsizer.model.sizes import Sizes
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.usage import ContainerUsage, Samples, WorkloadUsage
from verticalsizer.sizing.goals.cohort import Cohort
from verticalsizer.sizing.goals.estimate import estimate
from verticalsizer.sizing.groups import Group
from verticalsizer.sizing.guards.restraints import restrained
from verticalsizer.sizing.wish import claim_of


def replay(
    group: Group, usage: Mapping[str, ContainerUsage], snapshot: Snapshot, start: int, end: int, every: int = HOUR
) -> Iterator[Sizes | None]:
    """The size at each decision from `start`, or None until there is one. It begins at the newest pod's template.

    The past of quotas, nodes' loads, kills and throttling is unknown, so those play no part.
    """
    pod = replace(group.newest, sizes=group.newest.template, original={}, changed={})
    lookback, is_sized, published = group.spec.lookback, False, Published()
    group, snapshot = replace(group, pods=(), notes=published.notes), replace(snapshot, quotas=())
    for now in range(start, end, every):
        group = replace(group, sizer=replace(group.sizer, published={group.workload: published}))
        known = WorkloadUsage({name: _known_at(each, now, lookback) for name, each in usage.items()})
        estimates = {name: estimate(group, name, known, snapshot.most_cores, now) for name in group.managed}
        if peaks := {name: each.peaks for name, each in estimates.items() if each.figures}:
            cohort = restrained(Cohort(group, (pod,), pod, estimates), snapshot, {})
            pod = replace(pod, sizes=claim_of(cohort, cohort.target_tier, snapshot, (), in_place=False).goal.sizes)
            is_sized, published = True, Published(peaks={**published.peaks, **peaks})
        yield pod.sizes if is_sized else None


def _known_at(usage: ContainerUsage, now: int, lookback: int) -> ContainerUsage:
    def cut(samples: Samples) -> Samples:
        future = min(max(-((now - samples.end) // samples.step), 0), len(samples.values))
        past = samples.values[: len(samples.values) - future]
        return Samples(samples.end - future * samples.step, samples.step, past[-(lookback // samples.step) :])

    return ContainerUsage(
        {resource: cut(samples) for resource, samples in usage.samples.items()},
        first_minutes={time: cores for time, cores in usage.first_minutes.items() if time <= now},
    )
