"""Reasons to give a workload advice, and leave its pods alone."""

from verticalsizer.model.pod import Pod, Ref
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.spec import Mode, Spec

_KUEUE_PREFIX = "kueue.x-k8s.io/"


def advice_only(spec: Spec, workload: Ref, pod: Pod, snapshot: Snapshot) -> Cause | None:
    if spec.suspend:
        return Cause(Reason.SUSPENDED, "the sizer is suspended. Set suspend: false to resume")
    if spec.mode is Mode.RECOMMEND:
        return Cause(Reason.RECOMMEND_ONLY, "mode is Recommend. Set mode: InPlace to apply the targets")
    owner = snapshot.owners.get(pod.controller or workload)
    if any(key.startswith(_KUEUE_PREFIX) for key in (*pod.labels, *(owner.labels if owner else ()))):
        return Cause(Reason.MANAGED_BY_KUEUE, "Kueue admitted it at its present size. Put the target in its template")
    if scaler := next(filter(None, map(snapshot.vertical_scalers.get, snapshot.scale_targets(workload))), None):
        return Cause(
            Reason.MANAGED_BY_VPA, f"VerticalPodAutoscaler {scaler} sizes it. Set that one's updateMode to Off"
        )
    if pod.annotations.problem:
        return Cause(Reason.INVALID_ANNOTATION, f"{pod.annotations.problem}. Correct the pod template")
    return None
