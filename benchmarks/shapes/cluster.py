"""The sandbox that all shapes share, and the versions of the operator that take turns in it."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

from benchmarks.progress import say
from benchmarks.replica import Replica
from benchmarks.shapes.namespace import Namespace
from benchmarks.shapes.run import Run
from sandbox import Sandbox

ROOT = Path(__file__).parents[2]
_NODES = 10
_Result = TypeVar("_Result")


class Version(NamedTuple):
    name: str
    source: Path  # Its `operator/` folder.
    is_baseline: bool


class Cluster:
    def __init__(self, box: Sandbox, versions: Sequence[Version], scale: float) -> None:
        self.box, self.versions, self._scale = box, versions, scale
        self.prometheus = box.start_prometheus()
        self.nodes = [f"node-{index}" for index in range(_NODES)]
        self._numbers = itertools.count(1)
        box.install(ROOT)
        for name in self.nodes:
            box.add_simulated_node(name, cpu="1000", memory="4Ti")

    def sizes(self, smaller: int) -> tuple[int, int]:
        """Return a shape's two sizes, which are a factor of ten apart."""
        scaled = round(smaller * self._scale)
        return scaled, 10 * scaled

    def new_namespace(self, shape: str) -> Namespace:
        return Namespace(self.box.api, self.prometheus, f"{shape}-{next(self._numbers)}")

    def for_each_version(self, trial: Callable[[Version], _Result | None]) -> list[_Result | None]:
        """Run the trial for each version, under its own CRDs. The baseline has no result if it exceeds a time limit."""
        results: list[_Result | None] = []
        for version in self.versions:
            self.box.kubectl("apply", "-f", version.source.parent / "crds")
            try:
                results.append(trial(version))
            except TimeoutError as error:
                if not version.is_baseline:
                    raise
                say(f"Gave up on {version.name}: {error}")
                results.append(None)
        return results

    @contextmanager
    def running(self, version: Version, namespace: Namespace, *, beside_others: bool = False) -> Iterator[Run]:
        """Run the operator for this namespace alone, with a new sizer over all of its pods."""
        say(f"Running {version.name} in {namespace.name}")
        # The interval is longer than any trial, so that no periodic sweep adds to a measurement.
        flags = f"--watch-namespaces={namespace.name}", "--interval=15m"
        install = namespace.name if beside_others else None
        replica = Replica(self.box, self.prometheus, *flags, source=version.source, install=install)
        try:
            replica.pod_webhook_url()
            run = Run(replica, namespace, f"sizer-{next(self._numbers)}")
            yield run
        finally:
            replica.process.stop()
            namespace.delete_sizers()
