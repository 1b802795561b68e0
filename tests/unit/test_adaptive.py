"""The Adaptive strategy, and the replay that backtests and benchmarks use. The usage is generated."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.sizing import sizes_for
from tests.support import manifests as m
from tests.support.world import World
from verticalsizer.kube.quantity import Resource, parse_quantity
from verticalsizer.kube.selector import Selector, parse_selector_text

HOURS = np.arange(8 * 288) / 12


def noise(spread, seed=1):
    return np.random.default_rng(seed).normal(1, spread, len(HOURS))


def world_of(cores, *objects, size=("1", "1Gi/2Gi"), **spec):
    world = World(m.deployment("web", m.container("app", *size)), m.sizer(**{"strategy": "Adaptive"} | spec), *objects)
    world.uses("web", 0, 1000).samples["web"]["app"].samples[Resource.CPU].values[:] = cores
    return world.settle()


def choice(world):
    usage = world.status().container()["usage"]["cpu"]
    return usage["window"], usage["paddingPercent"]


def test_steady_usage_gets_little_padding_and_noisy_usage_more():
    assert choice(world_of(4 * noise(0.01)))[1] <= 6 < choice(world_of(4 * noise(0.3)))[1]


def test_a_daily_wave_is_followed_and_a_past_level_is_forgotten():
    wave = (4 - 3 * np.cos(HOURS / 24 * 2 * np.pi)) * noise(0.01)
    for cores in (wave, np.where(HOURS < 24 * 5, 8, 1) * noise(0.01)):
        adaptive, fixed = (parse_quantity(world_of(cores, strategy=s).cpu("web-0")[0]) for s in ("Adaptive", "Fixed"))
        assert 1000 < adaptive < fixed / 3


def test_a_restart_and_the_rest_of_the_hour_do_not_change_the_choice():
    world = world_of(4 * noise(0.1))
    before = choice(world)
    del world.objects["VerticalSizer", "sizer"]["status"]
    samples = world.samples["web"]["app"].samples
    samples |= {
        r: replace(s, end=s.end + 3300, values=np.append(s.values[11:], s.values[-11:] * 0.5))
        for r, s in samples.items()
    }
    world.now += 3300
    assert not world.reconcile_once().resizes
    assert choice(world) == before


def test_it_obeys_tier_quota_and_bounds():
    cores = 4 * noise(0.01)
    assert world_of(cores, m.quota("q", {"cpu": "3"})).cpu("web-0") == ["3"]
    assert world_of(cores, cpu={"minAllowed": 6}).cpu("web-0") == ["6"]
    assert world_of(cores, size=("1/1", "1Gi/1Gi")).size()[1] == "1150Mi/1150Mi"


def test_with_too_few_hours_it_is_fixed():
    world = World(m.deployment("web", m.container("app", "1", "1Gi")), m.sizer(strategy="Adaptive", minHistory="1h"))
    assert world.uses("web", 200, 100, days=0.25).settle().size() == ("230m", "115Mi")


def trace(seed):
    cpu, memory = (np.random.default_rng(seed + n).lognormal(0, 0.3, 4 * 288).astype(np.float32) for n in range(2))
    cpu[300:400] = memory[300:400] = np.nan
    return cpu, memory * 2**30


def replayed(strategy, cpu, memory):
    return sizes_for({"selector": {}, "strategy": strategy}, 300, 3600, cpu, memory)


@pytest.mark.parametrize("strategy", ["Fixed", "Adaptive"])
def test_changing_the_future_leaves_earlier_sizes_as_they_were(strategy):
    cpu, memory = trace(1)
    factor = np.where(np.arange(len(cpu)) >= 60 * 12, 5, 1).astype(np.float32)
    before, after = replayed(strategy, cpu, memory), replayed(strategy, cpu * factor, memory * factor)
    np.testing.assert_equal(after[:2, :61], before[:2, :61])  # the template's limit is made from the whole trace
    assert (after[:2, -1] > before[:2, -1]).all()


@pytest.mark.parametrize("strategy", ["Fixed", "Adaptive"])
def test_the_replay_gives_what_the_operators_plan_does(strategy):
    cpu, memory = trace(2)
    sizes = replayed(strategy, cpu, memory)
    web = m.deployment("web", m.container("app", "1", f"1Gi/{round(3 * float(np.nanmax(memory)))}"))
    world = World(web, m.sizer(strategy=strategy)).uses("web", 0, 0)
    for hour in range(1, 96):
        samples = world.wait(3600).samples["web"]["app"].samples
        for resource, values in zip(Resource, (cpu, memory), strict=True):
            samples[resource] = replace(samples[resource], values=values[: hour * 12])
        world.reconcile_once()
        assert sorted(amount / 1000 for amount in world.pods["web-0"].sizes.values()) == sorted(sizes[:, hour])


SELECTORS = {
    "app=web": True,
    "app == web , tier!=batch": True,
    "app in (api, web),!canary": True,
    "app notin (web)": False,
    "example.org/team": False,
    "app=": False,
}


@pytest.mark.parametrize(("text", "matches"), SELECTORS.items())
def test_selectors_are_read_as_kubectl_reads_them(text, matches):
    assert Selector.parse(parse_selector_text(text)).matches({"app": "web"}) is matches
