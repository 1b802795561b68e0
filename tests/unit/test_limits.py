"""Tests that the template's limit is kept by default, and is lowered only on request and with care."""

import numpy as np
import pytest

from benchmarks.sizing import sizes_for
from tests.support import manifests as m
from tests.support.usage import DAY, MIB
from tests.support.world import NOW, World
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.times import format_time

BURSTABLE, GUARANTEED = ("1/2", "1Gi/2Gi"), ("1500m/1500m", "2Gi/2Gi")
CLASS = {"qosClass": "Guaranteed"}
FIT = m.FIT["memory"]


def world_of(size=BURSTABLE, *objects, container=None, pod=None, usage=None, **spec):
    web = m.deployment("web", m.container("app", *size, **container or {}), **pod or {})
    world = World(web, m.sizer(**spec), *objects, webhook=True)
    return world.uses("web", **{"millicores": 200, "mib": 100} | (usage or {}))


def volume(**settings):
    return {
        "container": {"volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]},
        "pod": {"volumes": [{"name": "scratch", "emptyDir": settings}]},
    }


# The container uses 200m and 100Mi, for 8 days unless the case says otherwise.
CASES = {
    "by default both limits stand": ({}, ("230m/2", "115Mi/2Gi")),
    "with Adaptive too": ({"strategy": "Adaptive"}, ("208m/2", "104Mi/2Gi")),
    "a limit that covers the peak plus padding is not raised": ({"size": ("1", "50Mi/120Mi")}, ("230m", "115Mi/120Mi")),
    "one that does not is raised just that far": ({"size": ("1", "50Mi/110Mi")}, ("230m", "115Mi/115Mi")),
    "a heap's setting raises none": (
        {"size": ("1", "1Gi/2Gi"), "container": {"args": ["-Xmx2g"]}},
        ("230m", "115Mi/2Gi"),
    ),
    "a Guaranteed template does not shrink": ({"size": GUARANTEED}, GUARANTEED),
    "it grows": ({"size": ("100m/100m", "2Gi/2Gi")}, ("230m/230m", "2Gi/2Gi")),
    "Fit: the peak plus headroom, and plus padding": (m.FIT, ("230m/230m", "115Mi/200Mi")),
    "headroomPercent": ({"memory": FIT | {"headroomPercent": 50}}, ("230m/2", "115Mi/150Mi")),
    "no headroom still covers the padding": ({"memory": FIT | {"headroomPercent": 0}}, ("230m/2", "115Mi/115Mi")),
    "headroom alone does not pass the template": ({"size": ("1", "1Mi/150Mi"), "memory": FIT}, ("230m", "115Mi/150Mi")),
    "Fit adds no limit": ({"size": ("1", "1Gi"), **m.FIT}, ("230m", "115Mi")),
    "a named Guaranteed class fits": ({"size": GUARANTEED, **CLASS}, ("230m/230m", "200Mi/200Mi")),
    "its whole cores stay whole": ({"size": ("4/4", "2Gi/2Gi"), **CLASS}, ("1/1", "200Mi/200Mi")),
    "also when they grow": ({"size": ("1/1", "2Gi/2Gi"), "usage": {"millicores": 1000}}, ("2/2", "2Gi/2Gi")),
    "Fit waits for a week": ({"usage": {"days": 6.5}, **m.FIT}, ("230m/2", "115Mi/2Gi")),
    "so does a class": ({"size": GUARANTEED, "usage": {"days": 6.5}, **CLASS}, GUARANTEED),
    "and maxAllowed": ({"usage": {"days": 6.5}, "memory": {"maxAllowed": "1Gi"}}, ("230m/2", "115Mi/2Gi")),
    "a week is enough": ({"usage": {"days": 7}, "memory": FIT}, ("230m/2", "115Mi/200Mi")),
    "and so is a shorter window": ({"usage": {"days": 2}, "memory": FIT | {"window": "2d"}}, ("230m/2", "115Mi/200Mi")),
    "a volume in memory gets its size": (
        {"memory": FIT, **volume(medium="Memory", sizeLimit="500Mi")},
        ("230m/2", "115Mi/700Mi"),
    ),
    "one with no size keeps the template's limit": (
        {"memory": FIT, **volume(medium="Memory")},
        ("230m/2", "115Mi/2Gi"),
    ),
    "one on disk needs nothing": ({"memory": FIT, **volume(sizeLimit="500Mi")}, ("230m/2", "115Mi/200Mi")),
    "page cache keeps its room, in advice too": (
        {"memory": FIT, "mode": "Initial", "usage": {"live_memory": 600 * MIB}},
        ("230m/2", "115Mi/690Mi"),
    ),
    "a JVM with no flags keeps its limit": (
        {"memory": FIT, "container": {"command": ["java", "-jar", "a.jar"]}},
        ("230m/2", "115Mi/2Gi"),
    ),
    "known by its image too": ({"memory": FIT, "container": {"image": "eclipse-temurin:21"}}, ("230m/2", "115Mi/2Gi")),
    "one with a fixed heap gets that": (
        {"memory": FIT, "container": {"command": ["java", "-Xmx512m"]}},
        ("230m/2", "115Mi/640Mi"),
    ),
    "a small request that is enough stays": (
        {"size": ("5m", "20Mi"), "usage": {"millicores": 1, "mib": 5}},
        ("5m", "20Mi"),
    ),
    "unless a minimum is written": (
        {"size": ("5m", "20Mi"), "usage": {"millicores": 1, "mib": 5}, "memory": {"minAllowed": "40Mi"}},
        ("5m", "40Mi"),
    ),
}


@pytest.mark.parametrize(("options", "size"), CASES.values(), ids=CASES)
def test_the_target_and_the_next_pod(options, size):
    world = world_of(**options).settle()
    assert (world.status().target(), world.new_size()) == (size, size)
    assert world.size() == size or options["mode"] == "Initial"


def test_a_limit_that_the_template_lacks_is_fitted_with_no_wait():
    world = world_of(("1", "1Gi"), usage={"days": 2}, **CLASS).settle()
    assert world.new_size() == ("230m/230m", "200Mi/200Mi")


def test_status_says_what_a_guaranteed_template_could_save_and_what_fit_waits_for():
    assert world_of(GUARANTEED, usage={"days": 2}).settle().status().message("Sized") == (
        "1 pod at the target size. Deployment web is Guaranteed by its template, so it only grows. For each pod, "
        "qosClass: Burstable would save 1270m cpu and 1933Mi memory; with a week of history, limitPolicy: Fit or "
        "qosClass: Guaranteed would save 1270m cpu and 1848Mi memory."
    )
    status = world_of(usage={"days": 2}, memory=FIT).settle().status()
    assert (status.caps(), "until it has a week of history" in status.message("Sized")) == (
        {"memory ShortHistory"},
        True,
    )


def after_days(world, days):
    """Let this many days of steady usage pass. Older samples are lost, because Prometheus keeps only the window."""
    for _ in range(days):
        world.wait(DAY).uses("web", 200, 100).settle()
    return world


def test_the_highest_peak_is_remembered_for_35_days_across_an_outage_and_an_edit_and_then_forgotten():
    world = world_of(usage={"peak": (200, 700)}, memory=FIT).settle()
    world.outage = True
    world.settle().edit_sizer(minHistory="36h").settle().outage = False
    assert after_days(world, 35).limit() == "1400Mi"
    assert after_days(world, 8).limit() == "200Mi"


def test_a_lower_peak_of_the_same_week_is_remembered_as_long():
    world = world_of(usage={"peak": (200, 700)}, memory=FIT).settle()
    for days in (1, 2, 3):
        world.wait(days * DAY).uses("web", 200, 100, peak=(200, 700 - 100 * days)).settle()
    assert after_days(world, 35).limit() in ("1400Mi", "1200Mi", "1000Mi", "800Mi")
    assert len(world.status().container()["peaks"]["workingSet"]) <= 7


def test_ignore_before_forgets_a_remembered_peak():
    world = after_days(world_of(usage={"peak": (200, 700)}, memory=FIT).settle(), 9)
    assert world.edit_sizer(ignoreBefore=format_time(NOW)).settle().limit() == "200Mi"


def test_page_cache_is_remembered_when_a_restart_empties_it():
    world = world_of(usage={"live_memory": 600 * MIB}, memory=FIT).settle()
    assert world.uses("web", 200, 100, live_memory=100 * MIB).settle().limit() == "690Mi"


def test_the_cpu_limit_of_a_job_with_short_runs_is_not_lowered():
    world = World(m.workload("CronJob", "web", m.container("app", *BURSTABLE)), m.sizer(**m.FIT))
    world.uses("web", 0, 100, first_minutes={NOW // 300 * 300 - day * DAY: 0.4 for day in range(8)})
    world.samples["web"]["app"].samples[Resource.CPU].values[:] = np.nan
    assert world.settle().status().target() == ("460m/2", "115Mi/200Mi")


@pytest.mark.parametrize("outage", [False, True])
@pytest.mark.parametrize("policy", ["Auto", "Keep"])
def test_a_limit_that_is_no_longer_asked_to_be_low_comes_back_even_with_no_history(policy, outage):
    world = world_of(memory=FIT).settle().edit_sizer(memory={"limitPolicy": policy})
    world.outage = outage
    assert (world.settle().limit(), world.new_size()[1].endswith("/2Gi")) == ("2Gi", True)


def test_the_webhook_lowers_no_limit_for_a_target_that_an_earlier_release_published():
    world = world_of().settle()
    world.status().container()["target"]["limits"]["memory"] = "200Mi"
    assert world.new_size() == ("230m/2", "115Mi/2Gi")


def test_pods_of_the_old_release_keep_its_limit_when_the_template_lowers_it():
    world = world_of(pod={"replicas": 2}).settle().create("web-0").settle()
    world.put(m.deployment("web", m.container("app", "1/2", "256Mi/512Mi"), replicas=2)).create("web-1").settle()
    assert [world.limit(pod) for pod in world.pods] == ["2Gi", "512Mi"]


def test_a_limit_of_zero_is_none():
    world = world_of(("0/0", "115Mi")).settle()
    assert (world.status()["Sized"], world.new_size()) == ("False NewPodRequired", ("230m", "115Mi"))


@pytest.mark.parametrize("edit", [{"ignoreBefore": format_time(NOW)}, {}], ids=["ignoreBefore", "an outage"])
def test_stale_advice_gives_no_new_pod_more_than_the_spec_now_allows(edit):
    world = world_of(("1", "512Mi"), usage={"mib": 6000}).settle()
    world.edit_sizer(memory={"maxAllowed": "1Gi"}, **edit).outage = not edit
    assert world.settle().new_size()[1] == ("512Mi" if edit else "1Gi")


def test_spiky_memory_planned_at_every_step_is_not_resized_at_every_step():
    """Each pair of spikes falls into one hour or into two, depending on where the hours begin."""
    memory = np.full(10 * 288, 100.0 * MIB, np.float32)
    for start in range(6, len(memory) - 12, 288):
        memory[[start, start + 5]] = 1000 * MIB
    sizes = sizes_for({"selector": {}}, 300, 300, np.full(len(memory), 0.2, np.float32), memory)
    assert np.count_nonzero(np.diff(sizes[1, 8 * 288 :])) == 0


def told(resource):
    return {"resourceFieldRef": {"containerName": "app", "resource": resource}}


IN_A_FILE = {"downwardAPI": {"items": [{"path": "limit", **told("limits.memory")}]}}
SCRATCH = volume(medium="Memory", sizeLimit="512Mi")
SHARING_THE_LIMIT = {
    "a heap and a volume": (SCRATCH | {"container": SCRATCH["container"] | {"args": ["-Xmx1g"]}}, "1792Mi"),
    "direct memory": ({"container": {"args": ["-Xmx512m", "-XX:MaxDirectMemorySize=1g"]}}, "1664Mi"),
    "only a first heap": ({"container": {"env": [{"name": "ES_JAVA_OPTS", "value": "-Xms1g"}]}}, "2Gi"),
    "a heap from a variable": ({"container": {"env": [{"name": "OPTS", "value": "-Xmx$(HEAP)"}]}}, "2Gi"),
    "a cache": ({"container": {"image": "mongo:7"}}, "2Gi"),
    "the limit in a file": (SCRATCH | {"pod": {"volumes": [{"name": "scratch", **IN_A_FILE}]}}, "2Gi"),
    "or a projected one": (
        SCRATCH | {"pod": {"volumes": [{"name": "scratch", "projected": {"sources": [IN_A_FILE]}}]}},
        "2Gi",
    ),
}


@pytest.mark.parametrize(("options", "limit"), SHARING_THE_LIMIT.values(), ids=SHARING_THE_LIMIT)
def test_fit_leaves_room_for_all_that_shares_the_limit(options, limit):
    assert world_of(**options, **m.FIT).settle().limit() == limit


def test_a_heap_that_is_sized_from_the_request_keeps_that_request():
    world = world_of(container={"env": [{"name": "GOMEMLIMIT", "valueFrom": told("requests.memory")}]}).settle()
    assert world.size() == world.new_size() == ("230m/2", "1Gi/2Gi")


def test_new_pods_keep_whole_cores_under_a_maximum_between_two():
    world = world_of(("4/4", "2Gi/2Gi"), cpu={"maxAllowed": "2500m"}).settle()
    assert world.size()[0] == world.new_size()[0] == "2/2"
