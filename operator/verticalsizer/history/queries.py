"""The PromQL that we send. Every query covers a namespace, or a batch of its workloads."""

import json
import re
from collections.abc import Sequence

from verticalsizer.model.clock import MINUTE
from verticalsizer.model.quantity import Resource

_RECENT_STEPS = 12


def usage(resource: Resource, namespace: str, prefixes: Sequence[str], step: int) -> str:
    series = _containers(namespace, prefixes)
    if resource is Resource.CPU:
        return _per_container(f"rate(container_cpu_usage_seconds_total{series}[{_lookbehind(step)}s])")
    return _per_container(f"max_over_time(container_memory_working_set_bytes{series}[{max(step, MINUTE)}s])")


def throttled_share(namespace: str, step: int) -> str:
    recent = f"{_containers(namespace)}[{max(_RECENT_STEPS * step, _lookbehind(step))}s]"
    return _per_container(
        f"rate(container_cpu_cfs_throttled_periods_total{recent}) / (rate(container_cpu_cfs_periods_total{recent}) > 0)"
    )


def live_memory(namespace: str, step: int) -> str:
    return _per_container(f"max_over_time(container_memory_usage_bytes{_containers(namespace)}[{_lookbehind(step)}s])")


def _lookbehind(step: int) -> int:
    # Five minutes. Shorter steps get less, but a minute at least, as cAdvisor's samples come up to 20 s apart.
    return max(step, min(5 * step, 5 * MINUTE), MINUTE)


def _per_container(expression: str) -> str:
    # Never a sum: a restart, or a second job that scrapes the same kubelet, gives two series for one container.
    return f"max by (pod, container) ({expression})"


def _containers(namespace: str, prefixes: Sequence[str] = ()) -> str:
    # JSON's string escapes are PromQL's too, so no name can leave its quotes.
    matchers = [f"namespace={json.dumps(namespace)}", 'container!=""', 'container!="POD"']
    if prefixes:
        alternatives = "|".join(re.escape(prefix).replace(r"\-", "-") for prefix in prefixes)
        matchers.append(f"pod=~{json.dumps(f'({alternatives}).*')}")
    return f"{{{','.join(matchers)}}}"
