"""Seeded series of faults against real servers.

By default, each fault strikes once, here or in test_api_server_faults.py. FAULTS sets a number of faults of all kinds
instead, which are split over pytest's workers. SEED picks other series.
"""

import math
import os
import random

import pytest

from tests.support.fault_scene import fault_scene
from tests.support.faults import API_SERVER_FAULTS, OTHER_FAULTS

SEED = int(os.environ.get("SEED", "1"))


def all_series():
    """Return each series of faults by its seed."""
    if "FAULTS" not in os.environ:
        return {SEED: random.Random(SEED).sample(OTHER_FAULTS, len(OTHER_FAULTS))}
    count, workers = int(os.environ["FAULTS"]), int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    kinds, series = (*API_SERVER_FAULTS, *OTHER_FAULTS), {}
    for index in range(min(workers, count)):
        rng, length = random.Random(seed := SEED + index), len(range(index, count, workers))
        rounds = math.ceil(length / len(kinds))
        series[seed] = [kind for _ in range(rounds) for kind in rng.sample(kinds, len(kinds))][:length]
    return series


SERIES = all_series()


@pytest.mark.parametrize("seed", SERIES)
def test_the_rules_hold_after_each_fault(stage, own_prometheus, tmp_path, seed):
    own_prometheus()
    with fault_scene(stage, random.Random(seed), tmp_path) as scene:
        scene.run(SERIES[seed])
