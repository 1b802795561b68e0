"""Tests how one container's usage becomes its size, when no quota limits it."""

import pytest

from sandbox import IMAGE
from tests.support import manifests as m
from tests.support.world import World
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.quantity import round_up

KEEP, FIT = {"limitPolicy": "Keep"}, {"limitPolicy": "Fit"}
MIB = 2**20


def ratio(percent):
    return {"limitPolicy": "Ratio", "limitPercent": percent}


# Each case has the size before, the usage (200m and 100Mi unless given), the spec, the size after, and what capped it.
CASES = {
    "requests are the percentile plus padding": (("1", "1Gi"), {}, {}, ("230m", "115Mi"), set()),
    "a peak does not move the requests": (("1", "1Gi"), {"peak": (900, 400)}, {}, ("230m", "115Mi"), set()),
    "percentile 100 is the peak": (
        ("1", "1Gi"),
        {"peak": (400, 100)},
        {"cpu": {"percentile": 100}},
        ("460m", "115Mi"),
        set(),
    ),
    "a short window forgets the peak": (
        ("1", "1Gi"),
        {"peak": (400, 100)},
        {"cpu": {"percentile": 100, "window": "1h"}},
        ("230m", "115Mi"),
        set(),
    ),
    "padding is per resource": (("1", "1Gi"), {}, {"memory": {"paddingPercent": 50}}, ("230m", "150Mi"), set()),
    "a missing request is added": (("1", None), {}, {}, ("230m", "115Mi"), set()),
    "an idle container gets the minimum": (
        ("1", "1Gi"),
        {"millicores": 0, "mib": 1},
        {},
        ("10m", "32Mi"),
        {"cpu MinAllowed", "memory MinAllowed"},
    ),
    "a container's override beats the spec": (
        ("1", "1Gi"),
        {},
        {
            "cpu": {"paddingPercent": 0, "minAllowed": "20m"},
            "containers": [{"name": "app", "cpu": {"paddingPercent": 100}}],
        },
        ("400m", "115Mi"),
        set(),
    ),
    "Auto: a memory limit is never lowered": (("1", "1Gi/2Gi"), {}, {}, ("230m", "115Mi/2Gi"), set()),
    "Fit: a memory limit is twice the peak": (
        ("1", "1Gi/2Gi"),
        {"peak": (200, 150)},
        {"memory": FIT},
        ("230m", "115Mi/300Mi"),
        set(),
    ),
    "Auto: a CPU limit is never lowered": (("1/4", "1Gi"), {}, {}, ("230m/4", "115Mi"), set()),
    "Auto: a CPU limit is raised over the peak": (
        ("50m/200m", "1Gi"),
        {"peak": (400, 100)},
        {},
        ("230m/460m", "115Mi"),
        set(),
    ),
    "Keep: the limit stays": (("1/2", "1Gi/2Gi"), {}, {"memory": KEEP}, ("230m/2", "115Mi/2Gi"), set()),
    "Keep: a need of 10.35 stays within a limit of 10": (
        ("1/10", "1Gi"),
        {"millicores": 9000},
        {"cpu": KEEP},
        ("10/10", "115Mi"),
        {"cpu KeptLimit"},
    ),
    "Ratio: the limit follows the request": (
        ("1/4", "1Gi"),
        {},
        {"cpu": ratio(200), "memory": ratio(300)},
        ("230m/460m", "115Mi/345Mi"),
        set(),
    ),
    "Ratio: limits still cover peaks": (
        ("1/4", "1Gi/2Gi"),
        {"peak": (900, 400)},
        {"cpu": ratio(110), "memory": ratio(110)},
        ("230m/900m", "115Mi/460Mi"),
        {"cpu Peak", "memory Peak"},
    ),
    "a CPU limit is not lowered under 100m": (
        ("1/4", "1Gi"),
        {"millicores": 20},
        {"cpu": ratio(100)},
        ("23m/100m", "115Mi"),
        {"cpu Peak"},
    ),
    "a CPU limit is not lowered while throttled": (
        ("1/4", "1Gi"),
        {"throttled_share": 0.2},
        {"cpu": ratio(200)},
        ("230m/4", "115Mi"),
        {"cpu Throttled"},
    ),
    "a memory limit is not lowered under live usage": (
        ("1", "1Gi/2Gi"),
        {"live_memory": 600 * MIB},
        {"memory": FIT},
        ("230m", "115Mi/690Mi"),
        {"memory LiveMemory"},
    ),
    "page cache that fills the limit does not raise it": (
        ("1", "1Gi/2Gi"),
        {"live_memory": 2047 * MIB},
        {"memory": FIT},
        ("230m", "115Mi/2Gi"),
        {"memory LiveMemory"},
    ),
    "maxAllowed bounds the limit too": (
        ("1/8", "50Mi/60Mi"),
        {"peak": (200, 200)},
        {"cpu": {"maxAllowed": 2}, "memory": {"maxAllowed": "150Mi"}},
        ("230m/2", "115Mi/150Mi"),
        {"cpu MaxAllowed", "memory MaxAllowed"},
    ),
    "maxAllowed stops a limit from rising": (
        ("1", "40Mi/50Mi"),
        {},
        {"memory": {"maxAllowed": "80Mi"}},
        ("230m", "80Mi/80Mi"),
        {"memory MaxAllowed"},
    ),
    "maxAllowed never lowers a limit into the peaks": (
        ("1", "1Gi/2Gi"),
        {},
        {"memory": {"maxAllowed": "80Mi"}},
        ("230m", "80Mi/115Mi"),
        {"memory MaxAllowed", "memory Peak"},
    ),
    "bounds with no whole Mi between them are met exactly": (
        ("1", "1Gi"),
        {},
        {"memory": {"minAllowed": "100M", "maxAllowed": "100M"}},
        ("230m", "100M"),
        {"memory MaxAllowed"},
    ),
    "Guaranteed takes the larger figure": (
        ("200m/200m", "100Mi/100Mi"),
        {"peak": (500, 200)},
        {},
        ("575m/575m", "230Mi/230Mi"),
        {"cpu QoSClass", "memory QoSClass"},
    ),
    "Guaranteed with a kept limit does not move": (
        ("1/1", "1Gi/1Gi"),
        {},
        {"cpu": KEEP, "qosClass": "Guaranteed"},
        ("1/1", "200Mi/200Mi"),
        {"cpu WholeCores", "memory QoSClass"},
    ),
    "whole cores: 3.85 becomes 4": (
        ("1500m/1500m", "115Mi/115Mi"),
        {"millicores": 3850},
        {"cpu": {"wholeCores": True, "paddingPercent": 0}},
        ("4/4", "115Mi/115Mi"),
        {"cpu WholeCores"},
    ),
    "bounds that make request equal limit leave it Burstable": (
        ("50m/100m", "40Mi/50Mi"),
        {},
        {"cpu": {"maxAllowed": "200m"}, "memory": {"maxAllowed": "100Mi"}},
        ("199m/200m", "100Mi/100Mi"),
        {"cpu MaxAllowed", "memory MaxAllowed", "cpu QoSClass"},
    ),
    "a change under 10% is skipped": (
        ("250m", "110Mi/210Mi"),
        {},
        {},
        ("250m", "110Mi/210Mi"),
        {"cpu DeadBand", "memory DeadBand"},
    ),
    "a change of 10% is made": (("209m", "128Mi"), {}, {}, ("230m", "115Mi"), set()),
    "a small change is made where a memory limit is too low": (
        ("230m/230m", "110Mi/110Mi"),
        {},
        {},
        ("230m/230m", "115Mi/115Mi"),
        set(),
    ),
    "a small change is made where a bound demands it": (
        ("230m", "1Gi"),
        {},
        {"cpu": {"maxAllowed": "220m"}},
        ("220m", "115Mi"),
        {"cpu MaxAllowed"},
    ),
}


@pytest.mark.parametrize(("before", "usage", "spec", "after", "caps"), CASES.values(), ids=CASES)
def test_size(before, usage, spec, after, caps):
    world = World(m.deployment("web", m.container("app", *before)), m.sizer(**spec))
    world.uses("web", **{"millicores": 200, "mib": 100} | usage).reconcile_once()
    assert (world.size(), world.status().target(), world.status().caps()) == (after, after, caps)
    assert (world.settle().size(), world.status()["Sized"]) == (after, "True AtTarget")


def test_status_shows_the_way_from_usage_to_target():
    world = World(
        m.deployment("web", m.container("app", "1", "1Gi/1Gi")), m.sizer(mode="Recommend", cpu={"maxAllowed": "200m"})
    )
    assert world.uses("web", 200, 100, peak=(300, 150)).settle().status().container() == {
        "name": "app",
        "image": IMAGE,
        "template": {"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"memory": "1Gi"}},
        "current": {"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"memory": "1Gi"}},
        "usage": {"cpu": {"percentile": "200m", "peak": "300m"}, "memory": {"percentile": "100Mi", "peak": "150Mi"}},
        "need": {"requests": {"cpu": "230m", "memory": "115Mi"}, "limits": {"memory": "173Mi"}},
        "target": {"requests": {"cpu": "200m", "memory": "115Mi"}, "limits": {"memory": "1Gi"}},
        "peaks": {"workingSet": [{"time": "2027-01-15T06:25:00Z", "memory": "150Mi"}]},
        "cappedBy": [{"resource": "cpu", "reason": "MaxAllowed"}],
    }


def test_equal_values_in_another_spelling_cause_no_write():
    world = World(m.deployment("web", m.container("app", "0.23", f"{115 * MIB}/0.1953125Gi")), m.sizer())
    assert not world.uses("web", 200, 100).reconcile_once().resizes


def test_sidecars_are_sized_and_init_and_unmanaged_containers_are_not():
    inits = [m.init("setup", "1", "1Gi"), m.sidecar("proxy", "1", "1Gi")]
    web = m.deployment("web", m.container("app", "1", "1Gi"), m.container("agent", "1", "1Gi"), inits=inits)
    world = World(web, m.sizer(containers=[{"name": "agent", "managed": False}]))
    for name in ("app", "agent", "setup", "proxy"):
        world.uses("web", 200, 100, name)
    world.settle()
    sizes = {name: world.size(container=name)[0] for name in ("app", "agent", "setup", "proxy")}
    assert sizes == {"app": "230m", "agent": "1", "setup": "1", "proxy": "230m"}


LIMIT_RANGES = {
    "a ratio raises the request under a kept limit": (
        [m.limit_range("a", maxLimitRequestRatio={"cpu": "4"})],
        ("1/1", "1Gi"),
        ("250m/1", "115Mi"),
        {"cpu LimitRange a"},
    ),
    "so does a ratio on the pod": (
        [m.limit_range("a", "Pod", maxLimitRequestRatio={"cpu": "4"})],
        ("1/1", "1Gi"),
        ("250m/1", "115Mi"),
        {"cpu LimitRange a"},
    ),
    "of two the stricter is named": (
        [m.limit_range("a", maxLimitRequestRatio={"cpu": "4"}), m.limit_range("b", maxLimitRequestRatio={"cpu": "2"})],
        ("1/1", "1Gi"),
        ("500m/1", "115Mi"),
        {"cpu LimitRange b"},
    ),
    "a ratio raises the request, as the template's limit stands": (
        [m.limit_range("a", maxLimitRequestRatio={"memory": "1.5"})],
        ("1", "1Gi/1Gi"),
        ("50m", "683Mi/1Gi"),
        {"memory LimitRange a"},
    ),
    "a minimum": ([m.limit_range("a", min={"cpu": "80m"})], ("1", "1Gi"), ("80m", "115Mi"), {"cpu LimitRange a"}),
    "a minimum on the pod": (
        [m.limit_range("a", "Pod", min={"cpu": "80m"})],
        ("1", "1Gi"),
        ("80m", "115Mi"),
        {"cpu LimitRange a"},
    ),
    "a maximum": (
        [m.limit_range("a", max={"memory": "100Mi"})],
        ("1", "40Mi/50Mi"),
        ("50m", "100Mi/100Mi"),
        {"memory LimitRange a"},
    ),
    "a maximum on the pod": (
        [m.limit_range("a", "Pod", max={"memory": "110Mi"})],
        ("1", "40Mi/50Mi"),
        ("50m", "110Mi/110Mi"),
        {"memory LimitRange a"},
    ),
    "a default limit is replaced by one that covers the peak": (
        [m.limit_range("a", default={"memory": "64Mi"})],
        ("1", "40Mi"),
        ("50m", "115Mi/115Mi"),
        set(),
    ),
}


@pytest.mark.parametrize(("ranges", "before", "after", "caps"), LIMIT_RANGES.values(), ids=LIMIT_RANGES)
def test_limit_range(ranges, before, after, caps):
    world = World(m.deployment("web", m.container("app", *before)), m.sizer(cpu=KEEP), *ranges)
    world.uses("web", 43, 100).settle()
    assert (world.size(), world.status().caps()) == (after, caps)


@pytest.mark.parametrize(("template", "after"), {"1Gi/1Gi": "134Mi/200Mi", "1Gi": "115Mi/172Mi"}.items())
def test_a_ratio_takes_headroom_only_from_a_limit_that_the_template_lacks(template, after):
    rule = m.limit_range("a", maxLimitRequestRatio={"memory": "1.5"})
    world = World(m.deployment("web", m.container("app", "1", template)), m.sizer(memory=FIT), rule)
    assert world.uses("web", 200, 100).settle().size()[1] == after


def test_a_limit_range_default_is_never_pushed_onto_an_unmanaged_container():
    web = m.deployment("web", m.container("app", "1", "1Gi/1Gi"), m.container("agent", "1", "40Mi"))
    world = World(
        web, m.sizer(containers=[{"name": "agent", "managed": False}]), m.limit_range("a", default={"memory": "64Mi"})
    )
    assert not world.uses("web", 200, 100).reconcile_once().resizes
    assert world.status()["Sized"] == "False LimitRangeConflict"
    assert "container agent the default limits.memory of LimitRange a" in world.status().message("Sized")


UNEQUAL = {
    "a throttled limit": (("4/4", "1Gi/1Gi"), ("1/1", "1Gi/1Gi"), {"throttled_share": 0.2}, ("4/4", "200Mi/200Mi")),
    "a limit full of page cache": (
        ("1", "1Gi/2Gi"),
        ("1", "115Mi/300Mi"),
        {"live_memory": 2047 * MIB},
        ("230m", "115Mi/2Gi"),
    ),
}


@pytest.mark.parametrize(("large", "small", "usage", "after"), UNEQUAL.values(), ids=UNEQUAL)
def test_a_large_replica_is_spared_and_inflates_no_other(large, small, usage, after):
    world = World(m.deployment("web", m.container("app", *large), replicas=2), m.sizer(**m.FIT))
    world.run_at("web-0", m.container("app", *small)).uses("web", 200, 100, **usage).settle()
    limits = world.pods["web-0"].sizes
    assert all(
        limits[slot] <= amount for slot, amount in Pod.parse(m.pod("", m.container("app", *small))).sizes.items()
    )
    assert (world.size("web-1"), world.status()["Sized"]) == (after, "True AtTarget")


def test_a_fraction_of_a_byte_that_the_kubelet_rounds_up_counts_as_sized():
    world = World(m.deployment("web", m.container("app", "230m", "0.1Gi/0.2Gi")), m.sizer(memory=KEEP))
    reported = {
        slot: round_up(n, 1000) if slot.resource == "memory" else n for slot, n in world.pods["web-0"].sizes.items()
    }
    assert world.change("web-0", reported=reported).uses("web", 200, 89).settle().status()["Sized"] == "True AtTarget"


@pytest.mark.parametrize(
    ("before", "after"), [(("1", "1Gi/2Gi"), ("230m", "115Mi/2Gi")), (("0.9/0.9", "1Gi/1Gi"), ("230m/230m", "1Gi/1Gi"))]
)
def test_kubernetes_1_33_gets_no_lower_memory_limit_in_place(before, after):
    world = World(m.deployment("web", m.container("app", *before)), m.sizer(**m.FIT))
    world.fields["lowers_memory_limits"] = False
    assert (world.uses("web", 200, 100).settle().size(), world.status()["Sized"]) == (after, "False NewPodRequired")
    assert "1.33" in world.status().message("Sized")


def test_kubernetes_1_33_gets_no_first_memory_limit_in_place():
    world = World(m.deployment("web", m.container("app", "1", "1Gi")), m.sizer(memory=ratio(200)))
    world.fields["lowers_memory_limits"] = False
    status = world.uses("web", 200, 100).settle().status()
    assert (world.size(), status.target()) == (("230m", "115Mi"), ("230m", "115Mi/230Mi"))
    assert (status["Sized"], "1.33" in status.message("Sized")) == ("False NewPodRequired", True)


def test_an_override_for_no_container_is_named():
    world = World(m.deployment("web", m.container()), m.sizer(containers=[{"name": "ap", "managed": False}])).settle()
    assert "No selected pod has a container named ap" in world.status().message("Ready")
