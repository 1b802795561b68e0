"""Recommends two sizes for a pod set: one for a new pod, and one that a resize of the running pods can reach."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from verticalsizer.api.spec_enums import Mode
from verticalsizer.kube.pod import QosClass
from verticalsizer.kube.pod_totals import pod_total
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.resize_rules import NO_LOWER_MEMORY_LIMIT, check_added_defaults, check_restart
from verticalsizer.kube.sizes import Dimension, Side, Slot
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.constraint import Constraint
from verticalsizer.model.recommendation import (
    Caps,
    Recommendation,
    RecommendationPair,
    Savings,
    SizeBounds,
    caps_between,
)
from verticalsizer.model.usage_stats import UsageStats
from verticalsizer.model.workload import PodSet, Workload
from verticalsizer.reasons import CapReason, Cause, Reason
from verticalsizer.recommender.dead_band import apply_dead_band, is_within_dead_band
from verticalsizer.recommender.inputs import ResourceInputs, resource_inputs
from verticalsizer.recommender.pod_bounds import within_pod_bounds
from verticalsizer.recommender.qos_class import preserve_qos, sized_for_creation, why_class_is_unreachable
from verticalsizer.recommender.resolver import Resolution, resolve
from verticalsizer.recommender.under_quota import reserving_for_replacement, with_growth_first

_INITIAL_ONLY = Cause(
    Reason.INITIAL_ONLY, "mode is Initial, so only its replacement gets the target", "Restart the workload"
)
_NO_WEBHOOK = Cause(Reason.WEBHOOK_NOT_SERVING, "mode Initial needs the webhook, which is not serving this namespace")


@dataclass(frozen=True, slots=True)
class Recommender:
    """The inputs of the recommend stage for one pod set."""

    workload: Workload
    pod_set: PodSet
    stats: Mapping[str, UsageStats]
    constraints: Sequence[Constraint]
    snapshot: Snapshot
    # The latest resolution of each resource. The one for a new pod usually serves for the running pods too.
    _resolved: dict[Slot, tuple[ResourceInputs, Resolution]] = field(default_factory=dict)

    def recommend(self, advice_only: Cause | None) -> RecommendationPair:
        """`advice_only` is why the workload's pods are left alone, if they are."""
        spec, pod_set = self.workload.spec, self.pod_set
        qos = spec.qos_class or pod_set.qos
        new_pods, qos_blocker = self._for_class(qos, in_place=False), None
        if qos is not pod_set.qos:
            qos_blocker = why_class_is_unreachable(new_pods, spec, pod_set, self.stats, self.constraints, self.snapshot)
            new_pods = self._for_class(pod_set.qos, in_place=False) if qos_blocker else new_pods

        new_pods, running_pods, resize_blocker = self._with_resize(new_pods, advice_only)
        savings = self._savings(new_pods) if pod_set.key.number == 0 else {}
        return RecommendationPair(new_pods, running_pods, resize_blocker, qos_blocker, savings)

    def _with_resize(
        self, new_pods: Recommendation, advice_only: Cause | None
    ) -> tuple[Recommendation, Recommendation | None, Cause | None]:
        """Return the size for new pods, the size for the running ones, and why the two differ."""
        pod_set, snapshot = self.pod_set, self.snapshot
        if blocker := advice_only or self._why_never_resized():
            return new_pods, self._exceptional_resize(blocker), blocker
        if not pod_set.pods:
            return new_pods, None, None

        running = self._for_class(pod_set.qos, in_place=True)
        if snapshot.quotas and self.workload.spec.may_disrupt and new_pods.bounds.qos is not pod_set.qos:
            running = reserving_for_replacement(running, new_pods.target, snapshot)
        blocker = check_added_defaults(pod_set.pod, running.target, snapshot)
        if blocker := blocker or running.bounds.rejection(running.target, snapshot):
            return new_pods, None, blocker

        next_step = with_growth_first(running, pod_set, snapshot)
        if running.target == new_pods.target:
            return next_step, next_step, None
        return new_pods, next_step, self._why_resize_falls_short(running, new_pods)

    def _savings(self, recommendation: Recommendation) -> Savings:
        """Assume a week of history. Naming Guaranteed gives the same sizes as `limitPolicy: Fit`."""
        spec, is_guaranteed = self.workload.spec, recommendation.bounds.qos is QosClass.GUARANTEED
        is_held = any(cap.reason is CapReason.TEMPLATE_LIMIT for _, cap in recommendation.capped_by)
        if not is_guaranteed or spec.qos_class or not is_held:
            return {}
        stats = {name: replace(each, long_history=frozenset(Resource)) for name, each in self.stats.items()}
        savings: dict[QosClass, dict[Resource, int]] = {}
        for qos in (QosClass.BURSTABLE, QosClass.GUARANTEED):
            workload = replace(self.workload, spec=spec.model_copy(update={"qos_class": qos}))
            named = replace(self, workload=workload, stats=stats)._resolve_containers(qos, in_place=False)
            for resource in Resource:
                requests = Dimension(Side.REQUEST, resource)
                now, then = (pod_total(self.pod_set.pod, each.target, requests) for each in (recommendation, named))
                if then < now and not is_within_dead_band(now, then):
                    savings.setdefault(qos, {})[resource] = now - then
        return savings

    def _for_class(self, qos: QosClass, *, in_place: bool) -> Recommendation:
        """Size each container, then apply the bounds on the whole pod, the QoS class and the dead band."""
        spec, snapshot = self.workload.spec, self.snapshot
        result = within_pod_bounds(self._resolve_containers(qos, in_place=in_place), self.pod_set, snapshot)
        bounds, sizes = result.bounds, result.target
        if not in_place:
            sizes = sized_for_creation(bounds.pod, sizes, qos, spec, self.constraints, snapshot)
        exact = preserve_qos(sizes, bounds, snapshot)

        # We stay close to the oldest pod, or else to the last target. The latter keeps advice steady, and keeps the
        # replicas together if the operator stopped between two of them.
        oldest = () if spec.fill_node else self.pod_set.pods[:1]
        anchors = [*(pod.sizes for pod in oldest), self.workload.stored.target_free_of_quota]
        target = apply_dead_band(exact, bounds, anchors, snapshot)
        caps = (*caps_between(sizes, exact, CapReason.QOS_CLASS), *caps_between(exact, target, CapReason.DEAD_BAND))
        return Recommendation(bounds, target, exact, result.capped_by + caps, result.raised_by_guards)

    def _resolve_containers(self, qos: QosClass, *, in_place: bool) -> Recommendation:
        spec, pod = self.workload.spec, self.pod_set.pod
        sizes, ranges, raised = dict(pod.sizes), {}, set()
        need: dict[Slot, int] = {}
        caps: Caps = ()
        all_inputs = resource_inputs(
            spec, pod, self.pod_set.current, self.stats, self.constraints, qos, self.snapshot, in_place=in_place
        )
        for inputs in all_inputs:
            request, resolution = inputs.request_slot, self._resolve(inputs)
            slots = (request, request.limit)
            need |= {slot: amount for slot, amount in zip(slots, resolution.need, strict=True) if amount is not None}
            if inputs.constraints.raises_without_usage:
                raised.add((request.container, request.resource))
            # A resource whose resize would restart the container stays as it is, unless the mode allows restarts.
            if qos is QosClass.BEST_EFFORT or (in_place and pod.restarts_on(request) and not spec.may_disrupt):
                continue
            allowed_ranges = (resolution.request_range, resolution.limit_range)
            for slot, amount, allowed in zip(slots, resolution.size, allowed_ranges, strict=True):
                if amount is None:
                    sizes.pop(slot, None)
                elif allowed:
                    sizes[slot], ranges[slot] = amount, allowed
            caps += resolution.capped_by

        may_fill = spec.resizes and not any(each.data_problem for each in self.stats.values())
        bounds = SizeBounds(pod, qos, ranges, need, spec.fill_node.step_percent if spec.fill_node and may_fill else 0)
        return Recommendation(bounds, sizes, sizes, caps, frozenset(raised))

    def _resolve(self, inputs: ResourceInputs) -> Resolution:
        latest = self._resolved.get(inputs.request_slot)
        if not latest or latest[0] != inputs:
            latest = self._resolved[inputs.request_slot] = inputs, resolve(inputs)
        return latest[1]

    def _why_never_resized(self) -> Cause | None:
        if self.workload.spec.mode is Mode.INITIAL:
            return _INITIAL_ONLY if self.snapshot.webhook_serving else _NO_WEBHOOK
        if why := self.pod_set.pod.unresizable:
            return Cause(Reason.RESIZE_UNSUPPORTED, f"{why}, so it cannot be resized")
        return None

    def _exceptional_resize(self, blocker: Cause) -> Recommendation | None:
        """Return the resize that is made even under `suspend` or in mode Initial. Usage plays no part in it."""
        pod, is_initial = self.pod_set.pod, blocker in (_INITIAL_ONLY, _NO_WEBHOOK)
        is_suspended = blocker.reason is Reason.SUSPENDED and self.workload.spec.mode is not Mode.RECOMMEND
        if pod.unresizable or not (is_initial or is_suspended):
            return None
        if is_initial and self.pod_set.pods and pod.node is None:
            constraints = self.constraints  # The pod has no node yet, so it may still give back what we added.
        elif not (constraints := [each for each in self.constraints if each.applies_when_paused]):
            return None
        return replace(self, stats={}, constraints=constraints)._for_class(self.pod_set.qos, in_place=True)

    def _why_resize_falls_short(self, running: Recommendation, new_pods: Recommendation) -> Cause:
        if self.pod_set.qos is not new_pods.bounds.qos:
            problem = f"a running pod cannot change from {self.pod_set.qos} to {new_pods.bounds.qos}"
            return Cause(Reason.NEW_POD_REQUIRED, problem)
        for slot in sorted(running.target.keys() - new_pods.target.keys()):
            note = "" if running.target[slot] else ", which is 0 and so allows no request"
            problem = f"a running pod cannot lose the {slot.dimension} of {slot.container}{note}"
            return Cause(Reason.NEW_POD_REQUIRED, problem)
        if any(cap.reason is CapReason.KUBERNETES_VERSION for _, cap in running.capped_by):
            return NO_LOWER_MEMORY_LIMIT
        restart = check_restart(self.pod_set.pod, running.target, new_pods.target)
        return restart or Cause(Reason.NEW_POD_REQUIRED, "only a new pod can take the whole target")
