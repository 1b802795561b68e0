"""Runs the stages so that a workload on which one of them fails is left out, and stops no other."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from verticalsizer.model.workload import Workload, WorkloadKey

_Result = TypeVar("_Result")


class WorkloadRunner:
    """Holds the latest version of each workload that has not failed, and the errors of those that have."""

    def __init__(self, workloads: Iterable[Workload]) -> None:
        self.workloads = {workload.key: workload for workload in workloads}
        self.failures: dict[WorkloadKey, Exception] = {}

    def each(self, step: Callable[[Workload], _Result]) -> dict[WorkloadKey, _Result]:
        """Run a step on each workload by itself."""
        results = {}
        for key, workload in list(self.workloads.items()):
            try:
                results[key] = step(workload)
            except Exception as error:
                self.failures[key] = error
                del self.workloads[key]
        return results

    def together(self, step: Callable[[Mapping[WorkloadKey, Workload]], _Result]) -> _Result:
        """Run a step on all workloads at once. If it fails, run it again without those on which it fails alone."""
        try:
            return step(self.workloads)
        except Exception:
            self.each(lambda workload: step({workload.key: workload}))
            return step(self.workloads)
