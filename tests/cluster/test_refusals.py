"""Tests what happens when an admission policy that the operator cannot see refuses pods at our size."""

import time

import pytest

from sandbox import wait_until
from tests.support import manifests as m
from tests.support.stage import ON_LARGE_NODE
from verticalsizer.kube.size_origin import REFUSED_ANNOTATION
from verticalsizer.kube.times import format_time

TEMPLATE, SIZED = ("500m", "1Gi/1Gi"), ("230m", "345Mi/1Gi")
APP, POLICED = m.container("app", *TEMPLATE), {"labels": {"policed": "yes"}, **ON_LARGE_NODE}
MESSAGE = "the memory request must equal the limit"


@pytest.fixture(autouse=True)
def policy(stage):
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "memory-not-overcommitted"}}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    equal = (
        "object.spec.containers.all(c, quantity(c.resources.requests.memory) == quantity(c.resources.limits.memory))"
    )
    spec = {
        "matchConstraints": {"resourceRules": [rule], "objectSelector": {"matchLabels": {"policed": "yes"}}},
        "validations": [{"expression": equal, "message": MESSAGE}],
    }
    binding = {"policyName": "memory-not-overcommitted", "validationActions": ["Deny"]}
    stage.apply(
        head | {"kind": "ValidatingAdmissionPolicy", "spec": spec},
        head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    )
    probe = m.pod("probe", m.container("app", *SIZED), **POLICED)
    wait_until("the policy", lambda: not stage.box.api.request("POST", f"{stage.core}/pods?dryRun=All", probe).ok)

    def lift():
        kinds = "validatingadmissionpolicybinding,validatingadmissionpolicy"
        stage.kubectl("delete", kinds, "memory-not-overcommitted", "--ignore-not-found")
        wait_until("the policy to go", lambda: stage.box.api.request("POST", f"{stage.core}/pods?dryRun=All", probe).ok)

    yield lift
    lift()


def test_the_pods_of_built_in_owners_come_back_and_status_names_the_policy(stage, policy):
    owners = {"web": "Deployment", "db": "StatefulSet"}
    for app, kind in owners.items():
        stage.start(m.workload(kind, app, APP, replicas=2, **POLICED), 200, 300)
    stage.operate(*(m.sizer(app, app=app) for app in owners), webhook=True)
    for app in owners:
        stage.await_sized(app)
        assert stage.sizes(app) == [SIZED] * 2

    for app in owners:
        stage.replace_pods(app)

    for app in owners:
        stage.running(app, 2)
        status = stage.await_status(
            app, Sized="False CreationRefused", where=lambda status: "refused at our size" in status.message("Sized")
        )
        assert MESSAGE in status.message("Sized")
    time.sleep(3)  # Allow a few reconciles, which must not shrink anything.
    assert stage.sizes("web") == stage.sizes("db") == [TEMPLATE] * 2

    policy()
    stage.apply(m.sizer("web", app="web", ignoreBefore=format_time(time.time() + 1)))
    stage.await_status("web", Sized="False NoRecommendation")


def test_so_does_the_pod_of_an_owner_that_we_do_not_know(stage):
    body = m.pod("web", APP, **POLICED)
    owner = {"apiVersion": "example.org/v1", "kind": "Runner", "name": "ci", "uid": "1", "controller": True}
    body["metadata"] = {"generateName": "web-", "labels": body["metadata"]["labels"], "ownerReferences": [owner]}
    stage.write_usage(stage.create_pod(body)["metadata"]["name"], 200, 300)
    stage.operate(m.sizer(), webhook=True)
    stage.await_canary()

    def attempt():
        return stage.box.api.request("POST", f"{stage.core}/pods", body)

    assert MESSAGE in attempt().text
    created = wait_until("a later attempt to pass", lambda: (answer := attempt()).ok and answer.json())

    assert REFUSED_ANNOTATION in created["metadata"]["annotations"]
    stage.await_status(Sized="False CreationRefused")
    stage.operators.stop()
    stage.operate(webhook=True)  # The new process learns of the refusal from status.
    assert m.size_of(attempt().json()["spec"]["containers"][0]["resources"]) == TEMPLATE


def test_a_refusal_that_the_template_meets_too_is_not_put_down_to_our_size(stage, policy):
    stage.start(m.deployment("web", m.container("app", *TEMPLATE), **ON_LARGE_NODE), 200, 300)
    stage.operate(m.sizer(), webhook=True)
    stage.await_canary()
    stage.apply(m.quota("pods", {"pods": "0"}))
    stage.replace_pods()
    assert "exceeded quota" in stage.await_status(Sized="False CreationRefused").message("Sized")

    stage.kubectl("delete", "quota/pods")

    stage.running()
    assert stage.await_sized().target() == SIZED
