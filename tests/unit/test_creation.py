"""Tests the sizes that a new pod is created with."""

import copy
import json
import random

import pytest

from tests.support import generated
from tests.support import manifests as m
from tests.support.world import World
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.qos import qos_class
from verticalsizer.kube.resize_rules import check_sizes
from verticalsizer.kube.resource_quota import Ledger, Quota, cost
from verticalsizer.kube.size_origin import TEMPLATE_ANNOTATION
from verticalsizer.kube.sizes import format_resources
from verticalsizer.webhook.edits import NewSize, resize_pod
from verticalsizer.webhook.recent_admissions import RecentAdmissions

LARGE = ("1/2", "1Gi/2Gi")
REMOVE = {"cpu": {"limitPolicy": "Remove"}}


def world_of(size, *objects, fields=None, **spec):
    web = m.deployment("web", m.container("app", *size), **fields or {})
    return World(web, m.sizer(**{"mode": "Initial"} | spec), *objects, webhook=True).uses("web", 200, 100).settle()


def new_size(world, container="app", **options):
    return m.size_of(format_resources(container, world.admit(**options).sizes))


def new_class(world):
    pod = world.admit()
    return qos_class(pod, pod.sizes)


CASES = {
    "the target": (LARGE, {}, ("230m/2", "115Mi/2Gi")),
    "Recommend changes nothing": (LARGE, {"mode": "Recommend"}, LARGE),
    "nor does a suspended sizer": (LARGE, {"suspend": True}, LARGE),
    "nor one with too little history": (LARGE, {"minHistory": "30d"}, LARGE),
    "Remove": (LARGE, REMOVE, ("230m", "115Mi/2Gi")),
    "Fit": (LARGE, m.FIT, ("230m/230m", "115Mi/200Mi")),
    "Remove gives way to a Guaranteed class": (("100m/100m", "1Gi/1Gi"), REMOVE, ("230m/230m", "1Gi/1Gi")),
    "Keep": (LARGE, {"memory": {"limitPolicy": "Keep"}}, ("230m/2", "115Mi/2Gi")),
    "Ratio adds a limit": (
        ("1", "1Gi"),
        {"cpu": {"limitPolicy": "Ratio", "limitPercent": 200}},
        ("230m/460m", "115Mi"),
    ),
    "maxAllowed bounds the limit": (LARGE, {"cpu": {"maxAllowed": 1}}, ("230m/1", "115Mi/2Gi")),
    "BestEffort stays so": ((None, None), {}, (None, None)),
    "BestEffort to Burstable": ((None, None), {"qosClass": "Burstable"}, ("230m", "115Mi")),
    "BestEffort to Guaranteed": ((None, None), {"qosClass": "Guaranteed"}, ("230m/230m", "200Mi/200Mi")),
    "Guaranteed to Burstable": (("1/1", "1Gi/1Gi"), {"qosClass": "Burstable"}, ("230m/1", "115Mi/1Gi")),
    "Burstable to BestEffort": (LARGE, {"qosClass": "BestEffort"}, (None, None)),
}


@pytest.mark.parametrize(("template", "spec", "created"), CASES.values(), ids=CASES)
def test_new_pod(template, spec, created):
    assert new_size(world_of(template, **spec)) == created


EDITS = {
    "a limit that it drops is not put back": (("1", "1Gi"), ("230m", "115Mi")),
    "a lower CPU limit counts": (("100m/500m", "1Gi/2Gi"), ("230m/500m", "115Mi/2Gi")),
    "so does a higher one": (("1/8", "1Gi/2Gi"), ("230m/8", "115Mi/2Gi")),
    "a CPU limit under the need is raised": (("10m/100m", "1Gi/2Gi"), ("230m/230m", "115Mi/2Gi")),
    "but only to four times the new one": (("10m/20m", "1Gi/2Gi"), ("80m/80m", "115Mi/2Gi")),
    "a new class is not undone": (("1/1", "1Gi/1Gi"), ("1/1", "1Gi/1Gi")),
}


@pytest.mark.parametrize(("template", "created"), EDITS.values(), ids=EDITS)
def test_a_template_edited_since_the_target(template, created):
    assert new_size(world_of(LARGE).put(m.deployment("web", m.container("app", *template)))) == created


def test_a_stale_target_raises_and_never_lowers():
    world = world_of(("100m", "1Gi/2Gi"))
    world.outage = True
    assert new_size(world.settle()) == ("230m", "1Gi/2Gi")


def test_initial_leaves_running_pods_and_is_sized_once_they_are_replaced():
    world = world_of(LARGE)
    assert (world.size(), world.status()["Sized"]) == (LARGE, "False InitialOnly")
    assert world.create("web-0").settle().status()["Sized"] == "True AtTarget"


def test_initial_without_the_webhook_says_so():
    world = world_of(LARGE)
    world.fields["webhook_serving"] = False
    assert world.settle().status()["Sized"] == "False WebhookNotServing"


def test_remove_resizes_a_running_pod_and_asks_for_a_new_one():
    world = world_of(LARGE, mode="InPlace", **REMOVE)
    assert (world.size(), world.status()["Sized"]) == (("230m/2", "115Mi/2Gi"), "False NewPodRequired")


def test_a_limit_that_a_limit_range_would_put_back_is_sized_instead_of_removed():
    world = world_of(("100m/100m", "1Gi"), m.limit_range("a", default={"cpu": "100m"}), **REMOVE)
    assert (new_size(world), world.status().caps()) == (("230m/230m", "115Mi"), {"cpu LimitRange a"})


@pytest.mark.parametrize(
    ("room", "to_come", "created"), [(230, 0, "230m"), (180, 0, "180m"), (50, 0, "100m"), (450, 3, "150m")]
)
def test_a_new_pod_falls_back_towards_its_template(room, to_come, created):
    world = world_of(("100m", "1Gi")).put(m.quota("q", {"cpu": f"{100 + room}m"}))
    assert new_size(world, siblings_to_come=to_come) == (created, "115Mi")


def test_guaranteed_gives_way_to_the_template_before_a_limit_goes_under_the_peak():
    world = world_of(("100m", "50Mi"), qosClass="Guaranteed").put(m.quota("q", {"memory": "120Mi"}))
    assert new_class(world) == "Burstable"


HUGE = {"resources": {"requests": {"cpu": "1"}, "limits": {"hugepages-2Mi": "2Mi"}}}
UNREACHABLE = {
    "LimitRange a gives every container a default": ("BestEffort", [m.limit_range("a", default={"cpu": "2"})], {}),
    "ResourceQuota q requires requests.cpu": ("BestEffort", [m.quota("q", {"cpu": "9"})], {}),
    "ResourceQuota q has no room for another BestEffort pod": (
        "BestEffort",
        [m.quota("q", {"pods": "0"}, "BestEffort")],
        {},
    ),
    "container setup has huge pages": ("BestEffort", [], {"inits": [m.init() | HUGE]}),
    "container agent is not managed": ("Guaranteed", [], {"inits": [m.sidecar("agent", "10m")]}),
    "container proxy has no recommendation yet": ("Guaranteed", [], {"inits": [m.sidecar("proxy", "10m")]}),
    "no node is large enough": ("Guaranteed", [], {"inits": [m.init("setup", None, "1Mi/1Ti")]}),
    "pod-level resources": ("Guaranteed", [], {"resources": {"requests": {"cpu": "2"}}}),
}


@pytest.mark.parametrize(("words", "case"), UNREACHABLE.items(), ids=UNREACHABLE)
def test_what_keeps_a_pod_out_of_its_class_is_named_and_the_pod_keeps_its_own(words, case):
    tier, objects, fields = case
    world = world_of(LARGE, *objects, fields=fields, qosClass=tier, containers=[{"name": "agent", "managed": False}])
    assert world.status()["QoSSatisfied"] == "False ClassUnreachable"
    assert words in world.status().message("QoSSatisfied")
    assert new_class(world) == "Burstable"


INITS = {
    "a high CPU limit is not made a request": (("100m/64", "10Mi/1Gi"), ("100m/100m", "1Gi/1Gi")),
    "with no limit it gets ample memory, and no growth of CPU": ((None, None), ("100m/100m", "512Mi/512Mi")),
}


@pytest.mark.parametrize(("template", "created"), INITS.values(), ids=INITS)
def test_a_guaranteed_init_container(template, created):
    world = world_of(("100m", "1Gi"), fields={"inits": [m.init("setup", *template)]}, qosClass="Guaranteed")
    assert new_size(world, "setup") == created


def test_an_init_container_killed_under_our_limit_is_not_given_one_again():
    world = world_of(LARGE, fields={"inits": [m.init()]}, qosClass="Guaranteed").scale("web", 2).create("web-1")
    status = world.change("web-1", phase="Pending").oom_kill("web-1", "setup").settle().status()
    assert (status["Sized"], new_class(world)) == ("False OOMKilled", "Burstable")


def test_a_quota_too_small_for_the_class_is_named():
    status = world_of(("100m", "50Mi"), m.quota("q", {"memory": "60Mi"}), qosClass="Guaranteed").status()
    assert "cannot be Guaranteed: ResourceQuota q has too little room in memory" in status.message("QoSSatisfied")


@pytest.mark.parametrize(
    ("usage", "reason"),
    [
        ({}, "InTargetClass"),
        ({"peak": (950, 100)}, "ThrottlingLikely"),
        ({"throttled_share": 0.05}, "ThrottlingLikely"),
    ],
)
def test_guaranteed_says_when_its_limit_is_likely_to_throttle(usage, reason):
    world = World(m.deployment("web", m.container("app", "1/1", "1Gi/1Gi")), m.sizer(cpu={"maxAllowed": 1}))
    assert world.uses("web", 200, 100, **usage).settle().status()["QoSSatisfied"] == f"True {reason}"


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("tier", ["Guaranteed", "Burstable", "BestEffort"])
def test_any_shape_reaches_its_class_or_status_says_why_and_is_never_made_unadmittable(seed, tier):
    rng = random.Random(seed)
    containers, fields = generated.pod_fields(rng)
    rules = [generated.limit_range(rng, f"range-{kind}", kind) for kind in (True, False) if rng.random() < 0.3]
    quotas = [generated.quota(rng, "quota")] * (rng.random() < 0.5)
    sizer = m.sizer(mode="Initial", qosClass=tier)
    world = World(m.deployment("web", *containers, **fields), sizer, *rules, *quotas, webhook=True)
    template = world.admit()
    world.change("web-0", sizes=template.sizes, reported=template.sizes)
    for container in template.containers:
        world.uses("web", container=container.name, **generated.usage(rng))
    snapshot, pod = world.settle().snapshot(), world.admit()

    if not check_sizes(template, template.sizes, snapshot.limit_rules, snapshot.quotas):
        assert not check_sizes(pod, pod.sizes, snapshot.limit_rules, snapshot.quotas)
        assert qos_class(pod, pod.sizes) == tier or world.status()["QoSSatisfied"] == "False ClassUnreachable"
    assert qos_class(pod, pod.sizes) in (tier, qos_class(template, template.sizes))


def test_the_edit_touches_only_what_changes_and_records_the_template():
    body = m.pod("web", m.container("app", "0.5/1", "1e9"), m.container("agent", "0.1"))
    body["spec"]["containers"][0]["resources"]["limits"]["ephemeral-storage"] = "1Gi"
    template, edited = Pod.parse(body).sizes, copy.deepcopy(body)
    sizes = Pod.parse(m.pod("web", m.container("app", "230m", "1G"), m.container("agent", "100m"))).sizes
    resize_pod(edited, NewSize(template, sizes))
    assert [container["resources"] for container in edited["spec"]["containers"]] == [
        {"requests": {"cpu": "230m", "memory": "1e9"}, "limits": {"ephemeral-storage": "1Gi"}},
        {"requests": {"cpu": "0.1"}},
    ]
    recorded = json.loads(edited["metadata"]["annotations"][TEMPLATE_ANNOTATION])
    assert recorded == {"app": {"requests": {"cpu": "500m", "memory": "1G"}, "limits": {"cpu": "1"}}}


@pytest.mark.parametrize(
    "text", ["", "[]", '{"app": 1}', '{"app": {"requests": {"cpu": "lots"}}}', "[" * 10**5], ids=len
)
def test_a_damaged_record_is_ignored(text):
    body = m.pod("web", m.container("app", "1"))
    body["metadata"]["annotations"] = {TEMPLATE_ANNOTATION: text}
    assert (pod := Pod.parse(body)).original == {"app": pod.sizes}


@pytest.mark.parametrize(
    ("shown", "seconds", "room"), [(0, 1, 400), (300, 1, 400), (600, 1, 400), (900, 1, 100), (0, 9, 1000)]
)
def test_pods_admitted_a_moment_ago_count_once(shown, seconds, room):
    pod, recent = Pod.parse(m.pod("web", m.container("app", "300m"))), RecentAdmissions()
    empty = Quota("q", "cpu", 1000)
    for _ in range(2):
        recent.record("shop", pod, 0, Ledger.from_status([empty]), cost([empty], pod, pod.sizes), 0)
    assert list(
        recent.estimated_headroom(
            "shop", Ledger.from_status([Quota("q", "cpu", 1000, shown)]), seconds, seconds
        ).headroom.values()
    ) == [room]


def test_a_pod_seen_to_exist_is_left_to_the_quotas_own_count():
    pod, recent, quota = (
        Pod.parse(m.pod("web", m.container("app", "300m"))),
        RecentAdmissions(),
        Quota("q", "cpu", 1000),
    )
    recent.record("shop", pod, 0, Ledger.from_status([quota]), cost([quota], pod, pod.sizes), 0)
    recent.note_created("shop", pod, 1)
    assert [
        recent.estimated_headroom("shop", Ledger.from_status([quota]), 2, read_at).headroom[quota]
        for read_at in (0.5, 2)
    ] == [
        700,
        1000,
    ]


def test_of_two_pods_that_saw_the_same_room_both_count_when_only_one_exists():
    pod, recent = Pod.parse(m.pod("web", m.container("app", "300m"))), RecentAdmissions()
    empty, with_one = Quota("q", "cpu", 1000), Quota("q", "cpu", 1000, 300)
    for _ in range(2):
        recent.record("shop", pod, 0, Ledger.from_status([empty]), cost([empty], pod, pod.sizes), 0)
    recent.note_created("shop", pod, 1)
    assert recent.estimated_headroom("shop", Ledger.from_status([with_one]), 2, 2).headroom[with_one] == 400
