"""ResourceQuotas, counted as the API server counts them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from verticalsizer.kube.pod import Pod, QosClass
from verticalsizer.kube.pod_totals import pod_total
from verticalsizer.kube.qos import qos_class
from verticalsizer.kube.quantity import Resource, parse_quantity
from verticalsizer.kube.selector import Requirement
from verticalsizer.kube.sizes import DIMENSIONS, Dimension, Json, Side, Sizes, max_sizes

_QUOTA_KEYS = {str(dimension): dimension for dimension in DIMENSIONS} | {
    resource.value: Dimension(Side.REQUEST, resource) for resource in Resource
}
POD_COUNT_KEYS = ("pods", "count/pods")


@dataclass(frozen=True, slots=True)
class Quota:
    """One line of a ResourceQuota, such as its `limits.memory`."""

    name: str
    key: str  # as the user wrote it: `cpu` or `requests.cpu`
    hard: int
    used: int = 0
    scopes: tuple[Requirement, ...] = ()

    @property
    def dimension(self) -> Dimension:
        return _QUOTA_KEYS[self.key]

    @classmethod
    def parse_lines(cls, body: Json, keys: Collection[str] = _QUOTA_KEYS) -> list[Self]:
        spec, status = body.get("spec", {}), body.get("status", {})
        scopes = (
            *(Requirement(scope, "Exists") for scope in spec.get("scopes", ())),
            *(Requirement.parse(e, "scopeName") for e in spec.get("scopeSelector", {}).get("matchExpressions", ())),
        )
        # The server enforces status, which follows an edit a moment later. Until then the stricter one counts.
        written = (spec.get("hard", {}), status.get("hard", {}))
        return [
            cls(
                name=body["metadata"]["name"],
                key=key,
                hard=min(parse_quantity(hard[key]) for hard in written if key in hard),
                used=parse_quantity(status.get("used", {}).get(key, 0)),
                scopes=scopes,
            )
            for key in keys
            if any(key in hard for hard in written)
        ]


Cost = Mapping[Quota, int]
_ONE_POD = 1000


def matching_quotas(quotas: Sequence[Quota], pod: Pod, qos: QosClass) -> list[Quota]:
    """The quota lines that count this pod when it is in this class."""
    holds = {
        "Terminating": pod.has_deadline,
        "NotTerminating": not pod.has_deadline,
        "BestEffort": qos is QosClass.BEST_EFFORT,
        "NotBestEffort": qos is not QosClass.BEST_EFFORT,
        "CrossNamespacePodAffinity": pod.has_cross_namespace_affinity,
    }
    return [
        quota
        for quota in quotas
        if all(
            scope.accepts(pod.priority_class) if scope.key == "PriorityClass" else holds.get(scope.key, False)
            for scope in quota.scopes
        )
    ]


def cost(quotas: Sequence[Quota], pod: Pod, sizes: Sizes) -> dict[Quota, int]:
    """What a pod is charged once it runs at these sizes."""
    if not quotas:
        return {}
    return {
        quota: pod_total(pod, sizes, quota.dimension) for quota in matching_quotas(quotas, pod, qos_class(pod, sizes))
    }


def pod_counts_entered(pod_counts: Sequence[Quota], pod: Pod, qos: QosClass) -> dict[Quota, int]:
    """The pod counts that take this pod in only once it changes to this class, as `pods: 0` for BestEffort does."""
    before = matching_quotas(pod_counts, pod, qos_class(pod, pod.sizes))
    return {quota: _ONE_POD for quota in matching_quotas(pod_counts, pod, qos) if quota not in before}


def charge(quotas: Sequence[Quota], pod: Pod, sizes: Sizes) -> dict[Quota, int]:
    """What a pod is charged with these sizes in its spec. A shrink frees nothing until the kubelet reports it."""
    held = max_sizes([sizes, pod.reported, pod.allocated]) if quotas else sizes
    return {quota: pod_total(pod, held, quota.dimension) for quota in cost(quotas, pod, sizes)}


def weighted_sum(*terms: tuple[int, Cost]) -> dict[Quota, int]:
    """A sum of costs, each times its factor."""
    result: dict[Quota, int] = {}
    for factor, term in terms:
        for quota, amount in term.items():
            result[quota] = result.get(quota, 0) + factor * amount
    return result


def resize_cost(quotas: Sequence[Quota], pod: Pod, sizes: Sizes) -> dict[Quota, int]:
    """What a resize to these sizes takes from each quota at once."""
    if sizes == pod.sizes:  # as for nearly every pod of a settled namespace
        return {}
    return weighted_sum((1, charge(quotas, pod, sizes)), (-1, charge(quotas, pod, pod.sizes)))


@dataclass(frozen=True, slots=True)
class Ledger:
    """The room in each quota line of a namespace, which is negative where it is overdrawn."""

    headroom: Mapping[Quota, int]

    @classmethod
    def from_pods(cls, quotas: Sequence[Quota], pods: Iterable[Pod], now: float) -> Self:
        """From the pods themselves, which is where `status.used` is heading."""
        charged = [pod for pod in pods if not pod.finished and (pod.deletion_time is None or pod.deletion_time >= now)]
        used = weighted_sum(*((1, charge(quotas, pod, pod.sizes)) for pod in charged))
        return cls({quota: quota.hard - used.get(quota, 0) for quota in quotas})

    @classmethod
    def from_status(cls, quotas: Iterable[Quota]) -> Self:
        """From `status.used`, which is what the server checks a new pod against."""
        return cls({quota: quota.hard - quota.used for quota in quotas})

    def spendable(self) -> "Ledger":
        """What may be spent now. `status.used` lags in both directions, so the larger figure counts."""
        return Ledger({quota: min(room, quota.hard - quota.used) for quota, room in self.headroom.items()})

    @property
    def quotas(self) -> list[Quota]:
        return list(self.headroom)

    def exceeded_by(self, extra: Cost) -> list[Quota]:
        return [quota for quota, amount in extra.items() if amount > max(self.headroom[quota], 0)]

    def pods_that_fit(self, each: Cost, at_most: int) -> int:
        return min([at_most, *(max(self.headroom[quota], 0) // amount for quota, amount in each.items() if amount > 0)])

    def minus(self, extra: Cost) -> "Ledger":
        return Ledger(weighted_sum((1, self.headroom), (-1, extra)))


def max_cost(costs: Iterable[Cost]) -> dict[Quota, int]:
    """Return the largest of these costs for each quota line."""
    result: dict[Quota, int] = {}
    for each in costs:
        for quota, amount in each.items():
            result[quota] = max(amount, result.get(quota, 0))
    return result
