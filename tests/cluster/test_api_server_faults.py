"""Each fault of the API server, once. They are apart from test_faults.py so that another worker can take them."""

import random

from tests.support.fault_scene import fault_scene
from tests.support.faults import API_SERVER_FAULTS


def test_the_rules_hold_after_each_fault_of_the_api_server(stage, own_prometheus, tmp_path):
    own_prometheus()
    with fault_scene(stage, random.Random(1), tmp_path) as scene:
        scene.run(API_SERVER_FAULTS)
