"""Leaves a workload alone if Kueue or a VerticalPodAutoscaler decides its size."""

from verticalsizer.guards.interface import Guard
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.workload import Workload
from verticalsizer.reasons import Cause, Reason

_KUEUE_LABEL_PREFIX = "kueue.x-k8s.io/"
_KUEUE = Cause(Reason.MANAGED_BY_KUEUE, "Kueue admitted it at its present size", "Put the target in its template")


class OtherManagersGuard(Guard):
    def advice_only(self, workload: Workload, snapshot: Snapshot) -> Cause | None:
        pod = workload.newest
        owner = snapshot.owners.get(pod.controller or workload.ref)
        if any(key.startswith(_KUEUE_LABEL_PREFIX) for key in (*pod.labels, *(owner.labels if owner else ()))):
            return _KUEUE
        for target in snapshot.scale_targets(workload.ref):
            if name := snapshot.vertical_scalers.get(target):
                problem = f"VerticalPodAutoscaler {name} sizes it"
                return Cause(Reason.MANAGED_BY_VPA, problem, "Set that one's updateMode to Off")
        return None
