"""The PromQL that we send. A query covers a batch of one namespace's workloads, known by their pods' prefixes.

None aggregates, which would cost the server half as much again. A restart, or a second job that scrapes the same
kubelet, gives several series for one container, and `UsageWindow` keeps the highest.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from verticalsizer.kube.times import MINUTE
from verticalsizer.prometheus.settings import Labels, Matcher

CPU_COUNTER = "container_cpu_usage_seconds_total"
RUN_LABEL = "id"  # it changes when a container restarts


def selector(matchers: Sequence[Matcher]) -> str:
    # JSON's string escapes are PromQL's too, so no name can leave its quotes.
    return f"{{{','.join(f'{label}{operator}{json.dumps(value)}' for label, operator, value in matchers)}}}"


def any_of(names: Sequence[str]) -> str:
    return "|".join(re.escape(name).replace(r"\-", "-") for name in names)


@dataclass(frozen=True, slots=True)
class Queries:
    namespace: str
    step: int
    labels: Labels
    matchers: Sequence[Matcher]
    batched_namespaces: Sequence[str] = ()  # all the namespaces to cover, where they share their tails

    @property
    def lookbehind(self) -> int:
        # Five minutes. Shorter steps get less, but a minute at least, as cAdvisor's samples come up to 20 s apart.
        return max(self.step, min(5 * self.step, 5 * MINUTE), MINUTE)

    def cpu(self, prefixes: Sequence[str]) -> str:
        return f"rate({CPU_COUNTER}{self._containers(prefixes)}[{self.lookbehind}s])"

    def memory(self, prefixes: Sequence[str], over: int = 0) -> str:
        series = f"container_memory_working_set_bytes{self._containers(prefixes)}"
        # Prometheus 2 includes both ends of a range, which would count a sample in two steps.
        return f"max_over_time({series}[{max(over, self.step, MINUTE) * 1000 - 1}ms])"

    def live_memory(self, prefixes: Sequence[str]) -> str:
        series = f"container_memory_usage_bytes{self._containers(prefixes)}"
        return f"max_over_time({series}[{self.lookbehind}s])"

    def throttled_share(self, prefixes: Sequence[str]) -> str:
        """Of containers that are past their start."""
        throttled, periods = (
            f"container_cpu_cfs_{n}_total{self._containers(prefixes)}" for n in ("throttled_periods", "periods")
        )
        share = f"rate({throttled}[{self.lookbehind}s]) / (rate({periods}[{self.lookbehind}s]) > 0)"
        return f"{share} and {periods} offset {self.lookbehind + self.step}s"

    def raw_cpu(self, pod: str, container: str, seconds: int) -> str:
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
            *(Matcher(labels.container, "!=", no) for no in ("", "POD")),
        ]
        pods = [Matcher(labels.pod, "=~", f"({any_of(prefixes)}).*")] if prefixes else []
        return selector([*own, *pods, *self.matchers])
