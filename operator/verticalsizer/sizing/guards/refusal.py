"""Remembers that the API server refused a pod at our size, so that the workload's next pods get their template's.

A policy that we cannot see may forbid a size. The webhook notices that the pod never appeared, lets the next attempt
through unchanged, and marks that pod. This turns the mark into status.
"""

import re
from dataclasses import replace

from verticalsizer.model.notes import Notes, Refusal
from verticalsizer.model.pod import Pod
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.groups import Group

_DENIAL = re.compile("denied|forbidden|is invalid")
_LONGEST_QUOTE = 400


def with_refusal(group: Group, snapshot: Snapshot) -> Notes:
    refusal, template = group.notes.refusal, group.newest.template
    for pod in (*group.ended, *group.pods):
        if pod.refused_at and pod.follows_a_refusal(snapshot.taken_at) and pod.template == template:
            failures = snapshot.create_failures.get(pod.controller or group.workload, ())
            denials = [each for each in failures if _DENIAL.search(each) and "exceeded quota" not in each]
            # A built-in owner records each refusal. With no record, the attempt was lost in some other way.
            is_unexplained = not failures and pod.controller not in snapshot.owners
            is_ours = not _was_admitted_after_all(pod, group) and (denials or is_unexplained)
            message = next(iter(denials), refusal.message if refusal else "")[:_LONGEST_QUOTE]
            refusal = Refusal(pod.refused_at, message, template) if is_ours else refusal
    holds = refusal and refusal.time >= group.spec.ignore_before and (refusal.template == template or not group.pods)
    return replace(group.notes, refusal=refusal if holds else None)


def refused_creation(group: Group, snapshot: Snapshot) -> Cause | None:
    """What status says: of a refusal at our size, or else of an owner that cannot create any pod."""
    if refusal := group.notes.refusal:
        return Cause(
            Reason.CREATION_REFUSED,
            f"A pod of {group.workload} was refused at our size, so its pods are created as the template says and do "
            "not shrink. Make the sizer fit the cluster's admission policies, then set ignoreBefore to try again."
            + (f" The API server said: {refusal.message}" if refusal.message else ""),
        )
    for owner in () if group.pods else snapshot.replica_sets.get(group.workload, ()):
        if owner.replicas and owner.failure:
            return Cause(Reason.CREATION_REFUSED, f"{group.workload} has no pod: {owner.failure[:_LONGEST_QUOTE]}")
    return None


def _was_admitted_after_all(marked: Pod, group: Group) -> bool:
    """The attempt at our size may only have been slow."""
    return any(
        pod.controller == marked.controller
        and pod.created >= (marked.refused_at or 0)
        and any(pod.is_ours(slot) and slot not in pod.changed for slot in pod.sizes)
        for pod in (*group.ended, *group.pods)
    )
