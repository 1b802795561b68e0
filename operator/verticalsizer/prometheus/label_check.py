"""Diagnoses a namespace that has no series at all, by looking for its pods under other label names."""

from collections.abc import Sequence

from verticalsizer.prometheus.client import Prometheus
from verticalsizer.prometheus.failures import HistoryError
from verticalsizer.prometheus.queries import CPU_COUNTER, any_of, selector
from verticalsizer.prometheus.settings import Matcher
from verticalsizer.reasons import Reason

_POD_LABELS = ("pod", "pod_name", "exported_pod", "kubernetes_pod_name", "k8s_pod_name")


def check_labels(
    prometheus: Prometheus, namespace: str, pods: Sequence[str], containers: Sequence[str], now: int
) -> None:
    """Raise `HistoryError` if cAdvisor's series for these pods use other label names than the configured ones.

    The error names the `--prometheus-label` flags that would fix it.
    """
    settings = prometheus.settings
    query = " or ".join(
        CPU_COUNTER + selector([Matcher(label, "=~", any_of(pods)), *settings.matchers])
        for label in dict.fromkeys((settings.labels.pod, *_POD_LABELS))
    )
    wanted = {"namespace": [namespace], "pod": pods, "container": containers}
    for series in prometheus.at_instant(f"topk(50, {query})", now):
        found = {
            role: [label for label, value in series.labels.items() if value in values and role in label]
            for role, values in wanted.items()
        }
        wrong = {
            role: labels[0] for role, labels in found.items() if labels and getattr(settings.labels, role) not in labels
        }
        if wrong and all(found.values()):
            missing = " and ".join(getattr(settings.labels, role) for role in wrong)
            flags = " ".join(f"--prometheus-label {role}={label}" for role, label in wrong.items())
            raise HistoryError(
                Reason.MISSING_LABEL,
                f"cAdvisor's series do not name these pods in the label {missing}",
                f"Start the operator with {flags}.",
            )
