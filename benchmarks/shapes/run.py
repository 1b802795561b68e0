"""One run of the operator in one namespace: its sizer, and what the operator spends on it."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from benchmarks.meters import cpu_seconds
from benchmarks.replica import Replica
from benchmarks.shapes.namespace import SIZER_API, Namespace
from sandbox import wait_until
from sandbox.api import Json

_IDLE_CORES = 0.02  # An idle operator only renews its Lease and its watches.


class Run:
    def __init__(self, replica: Replica, namespace: Namespace, sizer: str) -> None:
        """Create the sizer. `began` and `cpu_before` are the time and the operator's CPU time at that moment."""
        self.replica, self.namespace, self._api = replica, namespace, namespace.api
        self._sizer = f"{namespace.sizers}/{sizer}"
        self.began, self.cpu_before = time.monotonic(), self.cpu()
        head = {"apiVersion": "verticalsizer.io/v1alpha1", "kind": "VerticalSizer", "metadata": {"name": sizer}}
        self._api.create(namespace.sizers, head | {"spec": {"selector": {}}})

    def cpu(self) -> float:
        return cpu_seconds(self.replica.process)

    def edit_sizer(self, spec: Json) -> None:
        self._api.patch(self._sizer, {"spec": spec})

    def await_condition(self, name: str, timeout: float) -> None:
        """Wait until this condition of the sizer is true."""

        def unmet() -> Json | None:
            conditions = self._api.get(self._sizer).get("status", {}).get("conditions", ())
            condition: Json = next((each for each in conditions if each["type"] == name), {"status": "absent"})
            return None if condition["status"] == "True" else condition

        try:
            wait_until(f"the condition {name}", lambda: not unmet(), timeout)
        except TimeoutError as error:
            raise TimeoutError(f"{error}, which is {unmet()}") from None

    def cores_over(self, seconds: float) -> float:
        """Wait this long, and return the cores that the operator used meanwhile."""
        before = self.cpu()
        time.sleep(seconds)
        return (self.cpu() - before) / seconds

    def await_idle(self, seconds: float = 3) -> None:
        """The default is longer than the rest between two reconciles of a namespace."""
        wait_until("the operator to be idle", lambda: self.cores_over(seconds) < _IDLE_CORES, timeout=90, pause=0.01)

    def status_versions(self) -> dict[str, str]:
        """Return the present resource version of each kind in which the operator keeps status, by its path."""
        resources = [each for each in self._api.get(SIZER_API)["resources"] if each["namespaced"]]
        names = [each["name"] for each in resources if "watch" in each["verbs"]]
        paths = [f"{SIZER_API}/namespaces/{self.namespace.name}/{name}" for name in names]
        return {path: self._api.get(f"{path}?limit=1")["metadata"]["resourceVersion"] for path in paths}

    def status_bytes_written(self, since: dict[str, str]) -> int:
        """Return the size of every sizer and slice, once for each write to it since `status_versions` was called."""

        def replay(path: str) -> int:
            params = {"watch": "true", "resourceVersion": since[path], "timeoutSeconds": 1}
            events = self._api.request("GET", path, params=params).content
            assert not events.startswith(b'{"type":"ERROR"'), events
            return len(events)

        with ThreadPoolExecutor() as pool:
            return sum(pool.map(replay, since))

    @contextmanager
    def without_sweeps(self) -> Iterator[None]:
        """Fail if a periodic sweep runs during the block."""
        before = self.replica.metric("sweeps_total")
        yield
        assert self.replica.metric("sweeps_total") == before, "a periodic sweep fell into the measurement"
