"""ResourceQuotas, counted as the API server counts them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from verticalsizer.model.constraints import Quota
from verticalsizer.model.pod import Pod, QosClass
from verticalsizer.model.sizes import Sizes, largest
from verticalsizer.sizing.rules.qos import qos_class
from verticalsizer.sizing.rules.totals import pod_total

Cost = Mapping[Quota, int]
_ONE_POD = 1000


def covering(quotas: Sequence[Quota], pod: Pod, tier: QosClass) -> list[Quota]:
    """The quota lines that count this pod when it is in this class."""
    holds = {
        "Terminating": pod.has_deadline,
        "NotTerminating": not pod.has_deadline,
        "BestEffort": tier is QosClass.BEST_EFFORT,
        "NotBestEffort": tier is not QosClass.BEST_EFFORT,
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
    return {quota: pod_total(pod, sizes, quota.dimension) for quota in covering(quotas, pod, qos_class(pod, sizes))}


def counts_entered(pod_counts: Sequence[Quota], pod: Pod, tier: QosClass) -> dict[Quota, int]:
    """The pod counts that take this pod in only once it changes to this class, as `pods: 0` for BestEffort does."""
    before = covering(pod_counts, pod, qos_class(pod, pod.sizes))
    return {quota: _ONE_POD for quota in covering(pod_counts, pod, tier) if quota not in before}


def charge(quotas: Sequence[Quota], pod: Pod, sizes: Sizes) -> dict[Quota, int]:
    """What a pod is charged with these sizes in its spec. A shrink frees nothing until the kubelet reports it."""
    held = largest([sizes, pod.reported, pod.allocated]) if quotas else sizes
    return {quota: pod_total(pod, held, quota.dimension) for quota in cost(quotas, pod, sizes)}


def combined(*terms: tuple[int, Cost]) -> dict[Quota, int]:
    """A sum of costs, each times its factor."""
    result: dict[Quota, int] = {}
    for factor, term in terms:
        for quota, amount in term.items():
            result[quota] = result.get(quota, 0) + factor * amount
    return result


def increase(quotas: Sequence[Quota], pod: Pod, sizes: Sizes) -> dict[Quota, int]:
    """What a resize to these sizes takes from each quota at once."""
    if sizes == pod.sizes:  # as for nearly every pod of a settled namespace
        return {}
    return combined((1, charge(quotas, pod, sizes)), (-1, charge(quotas, pod, pod.sizes)))


@dataclass(frozen=True, slots=True)
class Ledger:
    """The room in each quota line of a namespace, which is negative where it is overdrawn."""

    room: Mapping[Quota, int]

    @classmethod
    def counted(cls, quotas: Sequence[Quota], pods: Iterable[Pod], now: float) -> Self:
        """From the pods themselves, which is where `status.used` is heading."""
        charged = [pod for pod in pods if not pod.finished and (pod.gone_by is None or pod.gone_by >= now)]
        used = combined(*((1, charge(quotas, pod, pod.sizes)) for pod in charged))
        return cls({quota: quota.hard - used.get(quota, 0) for quota in quotas})

    @classmethod
    def shown(cls, quotas: Iterable[Quota]) -> Self:
        """From `status.used`, which is what the server checks a new pod against."""
        return cls({quota: quota.hard - quota.used for quota in quotas})

    def spendable(self) -> "Ledger":
        """What may be spent now. `status.used` lags in both directions, so the larger figure counts."""
        return Ledger({quota: min(room, quota.hard - quota.used) for quota, room in self.room.items()})

    @property
    def quotas(self) -> list[Quota]:
        return list(self.room)

    def exceeded_by(self, extra: Cost) -> list[Quota]:
        return [quota for quota, amount in extra.items() if amount > max(self.room[quota], 0)]

    def how_many(self, each: Cost, at_most: int) -> int:
        return min([at_most, *(max(self.room[quota], 0) // amount for quota, amount in each.items() if amount > 0)])

    def after(self, extra: Cost) -> "Ledger":
        return Ledger(combined((1, self.room), (-1, extra)))
