"""Gives new pods their template's size after the API server has refused a pod at ours.

An admission policy that we cannot see may forbid a size. The webhook notices that the pod never appeared, admits the
next attempt unchanged, and annotates that pod. This guard turns the annotation into stored state.
"""

import math
from collections.abc import Iterable

from pydantic import Field

from verticalsizer.api.status_field_types import PodSizes, StatusModel, Time
from verticalsizer.api.status_stored import GuardState
from verticalsizer.guards.interface import Guard, GuardContext
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.sizes import Side, Slot
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.constraint import Constraint, Effect
from verticalsizer.model.finding import Finding, Problem
from verticalsizer.model.recommendation import Recommendation
from verticalsizer.model.workload import PodSet, Workload
from verticalsizer.reasons import CapReason, Cause, Reason

_MAX_QUOTED_CHARACTERS = 400


class Refusal(StatusModel):
    time: Time = Field(description="When.")
    message: str = Field(default="", description="The API server's words, if the owner recorded them.")
    template: PodSizes = Field(description="The template's size then. An edit of that ends this.")


class RefusalState(GuardState):
    outlives_workload = True

    refused: Refusal | None = Field(
        default=None, description="The API server refused a pod at our size, so new pods get the template's."
    )


class CreationRefusedGuard(Guard):
    state = RefusalState

    def observe(self, workload: Workload, context: GuardContext) -> Workload:
        refusal, template = workload.state(RefusalState).refused, workload.newest.template
        pods, snapshot = (*workload.finished, *workload.pods), context.snapshot
        annotated = [pod for pod in pods if pod.follows_a_refusal(snapshot.taken_at) and pod.template == template]
        admitted = _last_admitted_at_our_size(pods) if annotated else {}
        for pod in annotated:
            # If a pod at our size has appeared since, the attempt was only slow.
            if admitted.get(pod.controller, -math.inf) < (pod.refused_at or 0):
                refusal = _refusal_before(pod, refusal, workload, snapshot)
        if not refusal:
            return workload
        is_current = refusal.time >= workload.spec.ignore_before and (refusal.template == template or not workload.pods)
        return workload.with_state(RefusalState(refused=refusal if is_current else None))

    def constraints(self, workload: Workload, pod_set: PodSet, context: GuardContext) -> Iterable[Constraint]:
        """Stop shrinking. The policy sees only new pods, so a resize would get around it."""
        return _on_every_resource(Effect.NO_SHRINK, workload, pod_set.pod)

    def new_pod_constraints(self, workload: Workload, snapshot: Snapshot) -> Iterable[Constraint]:
        return _on_every_resource(Effect.USE_TEMPLATE, workload, workload.newest)

    def findings(
        self, workload: Workload, pod_set: PodSet, target: Recommendation, context: GuardContext
    ) -> Iterable[Finding]:
        """Report a refusal at our size, or else an owner that cannot create any pod."""
        if refusal := workload.state(RefusalState).refused:
            problem = (
                f"A pod of {workload.ref} was refused at our size, so its pods are created as the template says and do "
                "not shrink"
            )
            fix = "Make the sizer fit the cluster's admission policies, then set ignoreBefore to try again."
            quote = f" The API server said: {refusal.message}" if refusal.message else ""
            return [Problem(Cause(Reason.CREATION_REFUSED, problem, fix + quote))]
        for owner in () if workload.pods else context.snapshot.replica_sets.get(workload.ref, ()):
            if owner.replicas and owner.failure:
                problem = f"{workload.ref} has no pod: {owner.failure[:_MAX_QUOTED_CHARACTERS]}"
                return [Problem(Cause(Reason.CREATION_REFUSED, problem))]
        return ()


def _on_every_resource(effect: Effect, workload: Workload, pod: Pod) -> list[Constraint]:
    if not workload.state(RefusalState).refused:
        return []
    slots = (Slot(container.name, Side.REQUEST, resource) for container in pod.containers for resource in Resource)
    return [Constraint(effect, slot, 0, CapReason.CREATION_REFUSED) for slot in slots]


def _refusal_before(annotated: Pod, earlier: Refusal | None, workload: Workload, snapshot: Snapshot) -> Refusal | None:
    """Return the refusal that preceded this pod if our size was to blame for it, and otherwise the earlier one."""
    failures = snapshot.create_failures.get(annotated.controller or workload.ref, ())
    denials = [failure.message for failure in failures if failure.is_denial]
    # A built-in controller records each refusal as an event. If it has none, the attempt was lost in some other way.
    cannot_tell = not failures and annotated.controller not in snapshot.owners
    if not annotated.refused_at or not (denials or cannot_tell):
        return earlier
    message = next(iter(denials), earlier.message if earlier else "")[:_MAX_QUOTED_CHARACTERS]
    return Refusal(time=annotated.refused_at, message=message, template=annotated.template)


def _last_admitted_at_our_size(pods: Iterable[Pod]) -> dict[Ref | None, float]:
    """Return when each controller last created a pod that the webhook had sized."""
    sized = (pod for pod in pods if any(pod.is_ours(slot) and slot not in pod.changed for slot in pod.sizes))
    return {pod.controller: pod.created for pod in sorted(sized, key=lambda pod: pod.created)}
