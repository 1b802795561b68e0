"""Counts pods against ResourceQuotas, as the API server does."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple, Self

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


class Quota(NamedTuple):
    """One line of a ResourceQuota: a single entry of its `hard` limits, such as `limits.memory`."""

    name: str  # The name of the ResourceQuota.
    key: str  # The key as the user wrote it, such as `cpu` or `requests.cpu`.
    hard: int
    used: int = 0
    scopes: tuple[Requirement, ...] = ()

    @property
    def dimension(self) -> Dimension:
        return _QUOTA_KEYS[self.key]

    @classmethod
    def parse_lines(cls, body: Json, keys: Collection[str] = _QUOTA_KEYS) -> list[Self]:
        """Parse a ResourceQuota into one line for each of these keys that it limits."""
        spec, status = body.get("spec", {}), body.get("status", {})
        scopes = (
            *(Requirement(scope, "Exists") for scope in spec.get("scopes", ())),
            *(Requirement.parse(e, "scopeName") for e in spec.get("scopeSelector", {}).get("matchExpressions", ())),
        )
        # The API server enforces `status.hard`, which follows an edit of the spec a moment later. Until the two agree,
        # we use the stricter one.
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


Cost = Mapping[Quota, int]  # An amount for each quota line.
_SCOPES = attrgetter("scopes")
_ONE_POD = 1000  # Pod counts are in thousandths, like every other quantity.


def matching_quotas(quotas: Sequence[Quota], pod: Pod, qos: QosClass) -> list[Quota]:
    """Return the quota lines whose scopes match this pod when it has this QoS class."""
    in_scope = {
        "Terminating": pod.has_deadline,
        "NotTerminating": not pod.has_deadline,
        "BestEffort": qos is QosClass.BEST_EFFORT,
        "NotBestEffort": qos is not QosClass.BEST_EFFORT,
        "CrossNamespacePodAffinity": pod.has_cross_namespace_affinity,
    }
    return [
        quota
        for quota in quotas
        if not quota.scopes
        or all(
            scope.accepts(pod.priority_class) if scope.key == "PriorityClass" else in_scope.get(scope.key, False)
            for scope in quota.scopes
        )
    ]


def quotas_counting(quotas: Sequence[Quota], pod: Pod, sizes: Sizes) -> Sequence[Quota]:
    """Return the quota lines that count this pod at these sizes."""
    return matching_quotas(quotas, pod, qos_class(pod, sizes)) if any(map(_SCOPES, quotas)) else quotas


def cost(quotas: Sequence[Quota], pod: Pod, sizes: Sizes) -> dict[Quota, int]:
    """Return what each matching quota line charges for the pod once it runs at these sizes."""
    return _totals(quotas_counting(quotas, pod, sizes), pod, sizes) if quotas else {}


def _totals(quotas: Sequence[Quota], pod: Pod, sizes: Sizes) -> dict[Quota, int]:
    return {quota: pod_total(pod, sizes, _QUOTA_KEYS[quota.key]) for quota in quotas}


def pod_counts_entered(pod_counts: Sequence[Quota], pod: Pod, qos: QosClass) -> dict[Quota, int]:
    """Return the cost of one pod for each pod-count quota that would start to count the pod in this QoS class.

    For example, a quota of `pods: 0` with the BestEffort scope counts a pod only once it becomes BestEffort.
    """
    if not pod_counts:
        return {}
    before = matching_quotas(pod_counts, pod, qos_class(pod, pod.sizes))
    return {quota: _ONE_POD for quota in matching_quotas(pod_counts, pod, qos) if quota not in before}


def charge(quotas: Sequence[Quota], pod: Pod, sizes: Sizes) -> dict[Quota, int]:
    """Return what each matching quota line charges for the pod as soon as these sizes are in its spec.

    Unlike `cost`, this allows for a resize in progress: a shrink frees no quota until the kubelet reports it.
    """
    if not quotas:
        return {}
    is_applied = pod.reported == sizes and pod.allocated.items() <= sizes.items()
    counted = sizes if is_applied else max_sizes([sizes, pod.reported, pod.allocated])
    return _totals(quotas_counting(quotas, pod, sizes), pod, counted)


def weighted_sum(*terms: tuple[int, Cost]) -> dict[Quota, int]:
    """Add up these costs, each multiplied by its factor."""
    result: dict[Quota, int] = {}
    for factor, term in terms:
        if factor == 1 and not result:
            result.update(term)
            continue
        for quota, amount in term.items():
            result[quota] = result.get(quota, 0) + factor * amount
    return result


def resize_cost(quotas: Sequence[Quota], pod: Pod, sizes: Sizes) -> dict[Quota, int]:
    """Return how much more each quota line charges as soon as a resize to these sizes is accepted."""
    if not quotas or sizes == pod.sizes:  # This is true of nearly every pod in a namespace that needs no changes.
        return {}
    return weighted_sum((1, charge(quotas, pod, sizes)), (-1, charge(quotas, pod, pod.sizes)))


@dataclass(frozen=True, slots=True)
class Ledger:
    """The headroom that is left in each quota line. It is negative for a line that is already exceeded."""

    headroom: Mapping[Quota, int]

    @classmethod
    def from_pods(cls, quotas: Sequence[Quota], pods: Iterable[Pod], now: float) -> Self:
        """Compute the headroom from the pods themselves. `status.used` converges on the same figures."""
        if not quotas:
            return cls({})
        charged = [pod for pod in pods if not pod.finished and (pod.deletion_time is None or pod.deletion_time >= now)]
        return cls.from_charges(quotas, (charge(quotas, pod, pod.sizes) for pod in charged))

    @classmethod
    def from_charges(cls, quotas: Iterable[Quota], charges: Iterable[Cost]) -> Self:
        used = weighted_sum(*[(1, each) for each in charges])
        return cls({quota: quota.hard - used.get(quota, 0) for quota in quotas})

    @classmethod
    def from_status(cls, quotas: Iterable[Quota]) -> Self:
        """Compute the headroom from `status.used`, which is what the API server checks a new pod against."""
        return cls({quota: quota.hard - quota.used for quota in quotas})

    def spendable(self) -> "Ledger":
        """Return the headroom that may be used now: this ledger's, or what `status.used` leaves if that is less.

        `status.used` lags behind both increases and decreases, so the higher figure for usage counts.
        """
        return Ledger({quota: min(left, quota.hard - quota.used) for quota, left in self.headroom.items()})

    @property
    def quotas(self) -> list[Quota]:
        return list(self.headroom)

    def exceeded_by(self, extra: Cost) -> list[Quota]:
        """Return the quota lines that have too little headroom for this extra cost. A decrease always fits."""
        return [quota for quota, amount in extra.items() if amount > self.headroom[quota] and amount > 0]

    def pods_that_fit(self, each: Cost, at_most: int) -> int:
        """Return how many pods fit in the headroom if each has this cost, up to `at_most`."""
        return min([at_most, *(max(self.headroom[quota], 0) // amount for quota, amount in each.items() if amount > 0)])

    def minus(self, extra: Cost) -> "Ledger":
        return Ledger(weighted_sum((1, self.headroom), (-1, extra))) if extra else self


def max_cost(costs: Iterable[Cost]) -> dict[Quota, int]:
    """Return the largest of these costs for each quota line."""
    result: dict[Quota, int] = {}
    for each in costs:
        for quota, amount in each.items():
            if amount > result.setdefault(quota, 0):
                result[quota] = amount
    return result
