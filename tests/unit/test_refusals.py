"""Tests what the planner does when the API server refuses pods at our size."""

import pytest

from tests.support import manifests as m
from tests.support.world import World
from verticalsizer.kube.owner import CreateFailure
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.webhook.creation_attempts import CreationAttempts, Creator

TEMPLATE, OWNER = ("500m", "1Gi/1Gi"), Creator("shop", Ref("ReplicaSet", "web"))
DENIED = "Error creating: pods is forbidden: ValidatingAdmissionPolicy 'p' denied request"


def test_an_attempt_that_left_no_pod_is_overdue_but_not_within_a_burst():
    attempts = CreationAttempts()
    attempts.note_sized(OWNER, "", 100)
    assert [attempts.overdue_since(OWNER, "", now) for now in (100.5, 102, 1100, 9000)] == [None, 100, 100, None]
    attempts.note_created(OWNER, 101)
    assert attempts.overdue_since(OWNER, "", 102) is None


def test_a_large_burst_is_given_longer_for_its_first_pod():
    attempts = CreationAttempts()
    for _ in range(500):
        attempts.note_sized(OWNER, "", 100)
    assert [attempts.overdue_since(OWNER, "", now) for now in (105, 115)] == [None, 100]


def test_the_same_name_again_is_a_retry_at_once():
    attempts = CreationAttempts()
    attempts.note_sized(OWNER, "web-0", 100)
    assert [attempts.overdue_since(OWNER, name, 100.01) for name in ("web-0", "web-1")] == [100, None]


def test_our_size_is_not_blamed_once_the_templates_has_been_refused_too():
    attempts = CreationAttempts()
    attempts.note_sized(OWNER, "", 100)
    assert [attempts.note_fallback(OWNER, now) for now in (102, 104)] == [True, False]


def refused(*failures):
    """Return a world in which the webhook has admitted one pod at its template's size, and marked it as refused."""
    world = World(m.deployment("web", m.container("app", *TEMPLATE), replicas=2), m.sizer(), webhook=True)
    world.uses("web", 200, 300).settle().fields["create_failures"] = {
        OWNER.owner: [*map(CreateFailure.parse, failures)]
    }
    template = World(*world.of_kind("Deployment")).pods["web-0"]
    mark = {"created": world.now, "refused_at": world.now - 2, "changed": {}, "original": template.original}
    return world.change("web-0", sizes=template.sizes, reported=template.sizes, **mark).settle()


def test_new_pods_get_the_template_and_status_names_the_refusal_until_the_template_changes():
    world = refused(DENIED).wait(86400).settle()
    assert (world.size(), world.new_size(), world.status()["Sized"]) == (TEMPLATE, TEMPLATE, "False CreationRefused")
    assert DENIED in world.status().message("Sized")
    world.roll_out(m.deployment("web", m.container("app", "400m", "1Gi/1Gi"), replicas=2)).settle()
    assert (world.new_size(), world.status()["Sized"]) == (("230m", "345Mi/1Gi"), "True AtTarget")


def test_a_refusal_stops_no_rescue():
    assert refused(DENIED).oom_kill().settle().limit() == "1536Mi"


@pytest.mark.parametrize("failure", ["pods is forbidden: exceeded quota: q", "Internal error: failed calling webhook"])
def test_a_failure_that_is_not_about_the_size_is_not_remembered(failure):
    assert refused(failure).status()["Sized"] == "True AtTarget"


def test_nor_is_an_attempt_that_a_built_in_owner_has_no_record_of():
    assert refused().status()["Sized"] == "True AtTarget"


@pytest.mark.parametrize(("asked_at", "overdue_since"), [(95, None), (101, None), (103, 103)])
def test_an_answer_that_came_too_late_for_its_pod_is_no_attempt(asked_at, overdue_since):
    attempts = CreationAttempts()
    attempts.note_unsized(OWNER, 100)
    attempts.note_sized(OWNER, "", asked_at)
    assert attempts.overdue_since(OWNER, "", 110) == overdue_since
