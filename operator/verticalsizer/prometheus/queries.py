"""Builds the PromQL that we send. A query covers some of a namespace's workloads, selected by pod name prefixes.

No query aggregates, because that would cost the server 50% more. One container can therefore have several series, after
a restart or if a second job scrapes the same kubelet. `UsageWindow` keeps the highest value.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from verticalsizer.kube.times import MINUTE
from verticalsizer.prometheus.settings import Labels, Matcher

CPU_COUNTER = "container_cpu_usage_seconds_total"
RUN_LABEL = "id"  # The value of this label changes when a container restarts.


def selector(matchers: Sequence[Matcher]) -> str:
    """Format these matchers as a PromQL label selector."""
    # PromQL accepts JSON's string escapes, so no value can break out of its quotes.
    return f"{{{','.join(f'{label}{operator}{json.dumps(value)}' for label, operator, value in matchers)}}}"


def any_of(names: Sequence[str]) -> str:
    """Return a regular expression that matches any of these names literally."""
    return "|".join(re.escape(name).replace(r"\-", "-") for name in names)


@dataclass(frozen=True, slots=True)
class Queries:
    """Builds the queries for one namespace. With no `prefixes`, a query covers all of the namespace's pods."""

    namespace: str
    step: int
    labels: Labels
    matchers: Sequence[Matcher]
    # If several namespaces share a query for their newest samples, these are all the namespaces that it covers.
    batched_namespaces: Sequence[str] = ()

    @property
    def lookbehind(self) -> int:
        """The length of the range that rates are computed over, in seconds."""
        # It is five minutes, or one step if that is longer. Steps under a minute get a shorter range, but never less
        # than a minute, because cAdvisor's samples come up to 20 seconds apart.
        return max(self.step, min(5 * self.step, 5 * MINUTE), MINUTE)

    def cpu(self, prefixes: Sequence[str]) -> str:
        """Return the query for CPU usage, in cores."""
        return f"rate({CPU_COUNTER}{self._containers(prefixes)}[{self.lookbehind}s])"

    def memory(self, prefixes: Sequence[str], over: int = 0) -> str:
        """Return the query for the peak working set in each step, or in each `over` seconds if that is longer."""
        series = f"container_memory_working_set_bytes{self._containers(prefixes)}"
        # The range is 1 ms short, because Prometheus 2 includes both ends, which would count a sample in two steps.
        return f"max_over_time({series}[{max(over, self.step, MINUTE) * 1000 - 1}ms])"

    def live_memory(self, prefixes: Sequence[str]) -> str:
        """Return the query for the recent peak of memory usage, including page cache."""
        series = f"container_memory_usage_bytes{self._containers(prefixes)}"
        return f"max_over_time({series}[{self.lookbehind}s])"

    def throttled_share(self, prefixes: Sequence[str]) -> str:
        """Return the query for the throttled share of CPU periods, leaving out containers that are still starting."""
        throttled, periods = (
            f"container_cpu_cfs_{n}_total{self._containers(prefixes)}" for n in ("throttled_periods", "periods")
        )
        share = f"rate({throttled}[{self.lookbehind}s]) / (rate({periods}[{self.lookbehind}s]) > 0)"
        return f"{share} and {periods} offset {self.lookbehind + self.step}s"

    def raw_cpu(self, pod: str, container: str, seconds: int) -> str:
        """Return the query for the raw samples of one container's CPU counter, over this many seconds."""
        labels = self.labels
        own = [Matcher(labels.pod, "=", pod), Matcher(labels.container, "=", container)]
        own.append(Matcher(labels.namespace, "=", self.namespace))
        return f"{CPU_COUNTER}{selector([*own, *self.matchers])}[{seconds}s]"

    def _containers(self, prefixes: Sequence[str]) -> str:
        labels = self.labels
        own = [
            Matcher(
                labels.namespace,
                *(("=~", any_of(self.batched_namespaces)) if self.batched_namespaces else ("=", self.namespace)),
            ),
            *(Matcher(labels.container, "!=", excluded) for excluded in ("", "POD")),
        ]
        pods = [Matcher(labels.pod, "=~", f"({any_of(prefixes)}).*")] if prefixes else []
        return selector([*own, *pods, *self.matchers])
