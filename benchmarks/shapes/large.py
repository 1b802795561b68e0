"""The shape `large`: one sizer over thousands of workloads. Release 0.1.0 refuses more than 1,000, and is left out."""

import time
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.meters import resident_mib
from benchmarks.progress import say
from benchmarks.shapes.cluster import Cluster, Version
from benchmarks.shapes.namespace import Namespace
from benchmarks.shapes.table import print_ratio, print_row
from sandbox.api import Json

_SAMPLE = 25


class Result(NamedTuple):
    seconds: float
    cpu: float
    peak_mib: float
    sized: int  # Of the sample.
    sampled: int


def measure(cluster: Cluster) -> None:
    by_size = []
    for count in cluster.sizes(500):
        say(f"Building {count} workloads that are scaled to zero")
        namespace = cluster.new_namespace("large")
        sample = _build(namespace, count)
        by_size.append(results := cluster.for_each_version(partial(_trial, cluster, namespace, sample)))
        print_row(f"From a new sizer to targets for {count:,} workloads", results, lambda each: f"{each.seconds:.0f} s")
        print_row("Our CPU for that", results, lambda each: f"{each.cpu:.1f} s")
        print_row("Peak resident memory, of both processes", results, lambda each: f"{each.peak_mib:.0f} MiB")
        print_row("Sampled workloads sized at creation", results, lambda each: f"{each.sized} of {each.sampled}")
    smaller, larger = by_size
    print_ratio("CPU for the targets of ten times the workloads", larger, smaller, lambda each: each.cpu)


def _build(namespace: Namespace, count: int) -> list[Json]:
    """Create Deployments that request half the CPU that their past pods needed. Return a sample of their ReplicaSets.

    The sample is spread evenly, from the first name to the last.
    """
    namespace.add_deployments(count, replicas=0, cpu_share=0.5)
    namespace.await_count(path := f"{namespace.apps}/replicasets", count)
    # The items of a listing do not state their kind.
    owners = [each | {"apiVersion": "apps/v1", "kind": "ReplicaSet"} for each in namespace.api.get(path)["items"]]
    namespace.write_history_of_past_pods(owners)
    return [owners[index] for index in np.linspace(0, count - 1, min(_SAMPLE, count), dtype=int)]


def _trial(cluster: Cluster, namespace: Namespace, sample: list[Json], version: Version) -> Result | None:
    if version.is_baseline:
        return None
    with cluster.running(version, namespace) as run:
        run.await_condition("RecommendationAvailable", timeout=600)
        seconds = time.monotonic() - run.began
        run.await_idle()
        cpu = run.cpu() - run.cpu_before
        sized = sum(map(namespace.is_sized_at_creation, sample))
        peak_mib = resident_mib(run.replica.process, peak=True)
        return Result(seconds, cpu, peak_mib, sized, len(sample))
