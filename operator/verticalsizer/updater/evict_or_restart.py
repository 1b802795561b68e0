"""`InPlaceOrRecreate`: decides whether one pod of a workload may be evicted now, or restarted by a resize."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from verticalsizer.api.status_stored import DisruptionRecord
from verticalsizer.kube.owner import Owner
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.qos import qos_class
from verticalsizer.kube.resize_rules import check_resize
from verticalsizer.kube.resource_quota import Ledger
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.action import Evict, PodAction, Resize, Update, Wait
from verticalsizer.model.allocation import PodAllocation
from verticalsizer.model.recommendation import Recommendation
from verticalsizer.model.timing import Timing
from verticalsizer.model.usage_stats import WorkloadStats
from verticalsizer.model.workload import Workload
from verticalsizer.reasons import Cause, Reason, Trait
from verticalsizer.recommender.dead_band import is_within_dead_band
from verticalsizer.updater.replacement_check import ReplacementCheck

ONE_AT_A_TIME = Cause(Reason.RECREATING, "pods go one at a time")
_MAX_FRUITLESS_EVICTIONS = 3


@dataclass(frozen=True, slots=True)
class Disruptor:
    """The inputs of that decision for one workload."""

    workload: Workload
    target: Recommendation  # For a new pod.
    stats: WorkloadStats
    allocations: Mapping[str, PodAllocation]  # By pod name.
    ledger: Ledger
    replacement: ReplacementCheck
    snapshot: Snapshot
    timing: Timing

    def with_disruption(self, actions: Mapping[str, PodAction], *, is_our_turn: bool) -> Update:
        """Take the workload's actions so far, and disrupt the oldest pod that needs it and may go."""
        workload, last = self.workload, self.workload.stored.recreation
        owner = self.snapshot.owners.get(workload.ref)
        has_all_replicas = len(workload.pods) >= (owner.replicas if owner else 2)
        is_done = not actions and not self.stats.lacks_history and has_all_replicas
        candidates = [each for each in actions.values() if isinstance(each, Wait) and self._needs_disruption(each)]
        if not candidates:
            return Update(actions, last_recreation=None if is_done else last)

        candidates.sort(key=lambda each: (each.pod.created, each.pod.name))
        fruitless = last.fruitless_evictions + 1 if last and len(actions) >= last.pods_left else 0
        chosen, why = self._choose(candidates, fruitless)
        waits = {
            each.pod.name: replace(each, cause=Cause(why.reason, f"{each.cause.problem}; {why.problem}", why.fix))
            for each in candidates
        }
        if not chosen or not is_our_turn:
            return Update({**actions, **waits}, None, why, last)

        pod, cause = chosen.pod, waits[chosen.pod.name].cause
        disruption: Resize | Evict
        if chosen.restart_with:
            disruption = Resize(workload.key, pod, cause, chosen.restart_with, restarts_container=True)
        else:
            disruption = Evict(workload.key, pod, cause, trigger=chosen.cause)
        record = DisruptionRecord(
            last_eviction_time=self.timing.now, pods_left=len(actions), fruitless_evictions=fruitless
        )
        return Update({**actions, **waits, pod.name: disruption}, disruption, why, last, record)

    def _needs_disruption(self, wait: Wait) -> bool:
        """A new pod must do better by more than the dead band. The webhook cannot size pod-level resources."""
        pod, traits, bounds, sizes = wait.pod, wait.cause.reason.traits, self.target.bounds, self.target.target
        if wait.restart_with or Trait.NEW_POD_NEEDED in traits:
            return True
        if Trait.NEW_POD_HELPS not in traits or pod.pod_level:
            return False
        if qos_class(pod, pod.sizes) is not bounds.qos or pod.sizes.keys() != sizes.keys():
            return True
        return not all(is_within_dead_band(pod.sizes[slot], sizes[slot]) for slot in bounds.ranges)

    def _choose(self, candidates: Sequence[Wait], fruitless: int) -> tuple[Wait | None, Cause]:
        """Return the pod that may go, if there is one, and what the candidates are waiting for."""
        if cause := self._why_no_pod_may_go(candidates[0].pod, fruitless):
            return None, cause
        causes = []
        for each in candidates:
            if each.restart_with:
                cause = check_resize(each.pod, each.restart_with, self.snapshot, self.ledger)
            else:
                cause = self.replacement.why_not(each.pod, self.workload, self.target)
            if not cause:
                return each, ONE_AT_A_TIME
            causes.append(cause)
        return None, causes[0]

    def _why_no_pod_may_go(self, pod: Pod, fruitless: int) -> Cause | None:
        workload, owner = self.workload, self.snapshot.owner_of(pod)
        if not owner or workload.is_batch:
            what = (
                "a Job's pod"
                if workload.is_batch
                else "a pod that no ReplicaSet, StatefulSet or DaemonSet would replace"
            )
            return Cause(Reason.NOT_EVICTABLE, f"we never evict or restart {what}", "Its successor gets the target")
        root = self.snapshot.owners.get(workload.ref, owner)
        if root.replicas < 2 and not workload.spec.evict_sole_replica:
            return Cause(Reason.SOLE_REPLICA, "it is the only replica", "Restart it, or set evictSoleReplica: true")
        if unsteady := self._why_unsteady(pod, root, owner):
            return Cause(Reason.WAITING_FOR_REPLICAS, f"pods go one at a time, and {unsteady}")
        if fruitless >= _MAX_FRUITLESS_EVICTIONS:
            return Cause(
                Reason.REPLACEMENTS_UNCHANGED,
                f"{fruitless} replacements in a row came back without the target, so evictions have stopped",
                "Look for another webhook that changes them, then edit the sizer to try again",
            )
        if any(each.data_problem for each in self.stats.containers.values()) and not self._is_down(pod):
            return Cause(
                Reason.NO_RECOMMENDATION, "no pod is evicted or restarted while the usage history is incomplete"
            )
        return None

    def _why_unsteady(self, going: Pod, root: Owner, owner: Owner) -> str | None:
        """Return why the workload cannot spare a pod now. This looks at all of its pods, whichever sizer owns them."""
        snapshot, now, last = self.snapshot, self.timing.now, self.workload.stored.recreation
        if last and now - last.last_eviction_time < self.timing.interval:
            return "one has just gone"
        pods = snapshot.unfinished_pods.get(self.workload.ref, ())
        for pod in pods:
            if self._is_down(pod) and self._is_down(going):
                continue  # Replicas that are all down must not wait for each other.
            if not pod.is_active or pod.ready_since is None or now - pod.ready_since < owner.min_ready:
                return f"pod {pod.name} is not ready"
            if pod.resize and not pod.resize.reason:
                return f"pod {pod.name} is being resized"
        if len(pods) < root.replicas:
            return "a replica is missing"
        return "a rollout is under way" if root.rolling_out or len({pod.controller for pod in pods}) > 1 else None

    def _is_down(self, pod: Pod) -> bool:
        return pod.name in self.allocations and self.allocations[pod.name].is_down
