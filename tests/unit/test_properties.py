"""Tests the rules that must hold in any namespace, on seeded random ones. SEEDS sets how many are tried."""

import copy
import os
import random

import pytest

from tests.support import generated
from tests.support import manifests as m
from tests.support.world import NOW, World
from verticalsizer.kube.quantity import CORE, MI, Resource, format_quantity, parse_quantity, round_up
from verticalsizer.kube.resource_quota import Ledger
from verticalsizer.kube.sizes import Side, changed_values


def generated_world(seed, limit_policy="Auto"):
    rng = random.Random(seed)
    apps = []
    for name in "abc":
        containers, fields = generated.pod_fields(rng)
        apps.append(m.deployment(name, *containers, replicas=rng.randint(1, 3), surge=rng.choice([0, 1]), **fields))
    ranges = [generated.limit_range(rng, f"range-{kind}", kind) for kind in (True, False) if rng.random() < 0.3]
    quotas = [generated.quota(rng, f"quota-{index}") for index in range(rng.randint(0, 2))]
    world = World(*apps, *ranges, *quotas, *(m.sizer(name, app=name, **generated.spec(rng)) for name in "abc"))
    for sizer in world.of_kind("VerticalSizer"):
        for resource in Resource:
            sizer["spec"][resource].setdefault("limitPolicy", limit_policy)
    for line, room in room_of(world).items():
        hard = int((line.hard - room) * rng.choice([0.8, 1, 1.3, 3]))
        world.objects["ResourceQuota", line.name]["spec"]["hard"][line.key] = format_quantity(
            line.dimension.resource, hard
        )
    peaks = {}
    for name in "abc":
        for container in world.pods[f"{name}-0"].containers:
            usage = generated.usage(rng)
            world.uses(name, container=container.name, **usage)
            peaks[name, container.name] = usage["peak"][1] * MI
    return world, peaks


def room_of(world):
    snapshot = world.snapshot()
    return Ledger.from_pods(snapshot.quotas, snapshot.pods, NOW).headroom


ONCE_FAILED = [434, 478, 510, 841, 886, 1147, 1283, 1607]


@pytest.mark.parametrize("limit_policy", ["Auto", "Fit"])
@pytest.mark.parametrize("seed", [*range(int(os.environ.get("SEEDS", "30"))), *ONCE_FAILED])
def test_the_plan_settles_inside_quota_with_equal_replicas_and_safe_limits(seed, limit_policy):
    world, peaks = generated_world(seed, limit_policy)
    room, before = room_of(world), dict(world.pods)
    twin = copy.deepcopy(world)
    twin.pods, twin.objects = dict(reversed(twin.pods.items())), dict(reversed(twin.objects.items()))

    world.settle()

    assert all(left >= min(room[line], 0) for line, left in room_of(world).items())
    assert twin.settle().pods == world.pods
    for name, pod in world.pods.items():
        assert pod.sizes == world.pods[f"{name[0]}-0"].sizes
        for slot, amount in changed_values(before[name].sizes, pod.sizes).items():
            if slot.dimension == (Side.LIMIT, Resource.MEMORY):
                assert amount >= min(peaks[name[0], slot.container] * 0.999, before[name].sizes.get(slot, float("inf")))
            if slot.side is Side.LIMIT and (template := before[name].sizes.get(slot)):
                assert (
                    lowest_limit(world, name[0], slot, template)
                    <= amount
                    <= highest_limit(world, name[0], slot, template)
                )


def lowest_limit(world, sizer, slot, template):
    policy = world.objects["VerticalSizer", sizer]["spec"][slot.resource]
    return 0 if policy["limitPolicy"] in ("Fit", "Ratio") or "maxAllowed" in policy else template


def highest_limit(world, sizer, slot, template):
    """Return the highest limit allowed: four times the template's, or a larger bound in the sizer or a LimitRange."""
    policy = world.objects["VerticalSizer", sizer]["spec"][slot.resource]
    written = [parse_quantity(policy[key]) for key in ("minAllowed", "maxAllowed") if key in policy]
    written += [
        rule.minimum for rule in world.snapshot().limit_rules if rule.minimum and rule.resource is slot.resource
    ]
    return round_up(max([4 * template, *written]), CORE if policy.get("wholeCores") else slot.resource.unit)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "25"))))
def test_on_kubernetes_1_33_the_plan_settles_with_no_memory_limit_lowered_or_added(seed):
    world, _ = generated_world(seed, "Fit")
    world.fields["lowers_memory_limits"], before = False, dict(world.pods)
    for name, pod in world.settle().pods.items():
        for slot, amount in changed_values(before[name].sizes, pod.sizes).items():
            if slot.dimension == (Side.LIMIT, Resource.MEMORY) and not pod.restarts_on(slot):
                assert amount > before[name].sizes.get(slot, float("inf"))
