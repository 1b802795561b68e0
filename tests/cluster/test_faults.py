"""A seeded series of faults against real servers. FAULTS sets how many, and SEED picks another series."""

import os
import random
import signal
import time
from collections import Counter

import pytest

from sandbox import wait_until
from tests.support import manifests as m
from tests.support.relay import relay
from tests.support.rules import Rules
from tests.support.stage import minutes
from verticalsizer.client.api_resources import OWNERS, QUOTAS

APPS = {"a": ("Burstable", ("50m", "64Mi/256Mi")), "b": ("Guaranteed", ("100m/100m", "128Mi/128Mi"))}
CLASSES = {app: {tier} for app, (tier, _) in APPS.items()}


class Faults:
    """Each one strikes while a resize of every pod is under way."""

    def __init__(self, stage, rng, wire):
        self.stage, self.rng, self.wire, self.padding = stage, rng, wire, 15

    def operate(self):
        return self.stage.operate(webhook=True)

    def stir(self):
        self.padding = self.rng.choice([each for each in (15, 60, 120) if each != self.padding])
        self.stage.apply(m.sizer(cpu={"paddingPercent": self.padding}))
        time.sleep(self.rng.uniform(0, 0.6))

    def kill_the_operator(self):
        self.stir()
        self.stage.operators.process.stop(signal.SIGKILL)
        self.operate()

    def stop_the_operator(self):
        self.stir()
        os.kill(pid := self.stage.operators.process.pid, signal.SIGSTOP)
        try:
            self.delete_a_pod()
            time.sleep(3)
        finally:
            os.kill(pid, signal.SIGCONT)

    def restart_the_api_server(self):
        self.stir()
        self.stage.box.restart_api_server()

    def refuse_the_token(self):
        def refusals():
            return self.stage.operators.log().count("refused our credentials")

        before = refusals()
        self.stir()
        self.stage.box.restart_api_server("--api-audiences=another")
        try:
            wait_until("a fresh login to be refused too", lambda: refusals() >= before + 2)
        finally:
            self.stage.box.restart_api_server()

    def stop_prometheus(self):
        self.stage.prometheus.stop()
        self.stage.await_status(Ready="False PrometheusUnreachable")
        before = self.stage.pod_versions()
        self.stir()
        self.stage.await_status(Ready="False PrometheusUnreachable")
        assert self.stage.pod_versions() == before, "a pod was changed without usage data"
        self.stage.prometheus.start()

    def cut_the_watches(self):
        self.wire.go_silent()
        self.stir()

    def delete_pods(self):
        self.stir()
        self.delete_a_pod()

    def shrink_the_quota(self):
        self.stir()
        self.set_quota("450m")
        self.delete_a_pod()
        Rules(self.stage).check(CLASSES)
        self.set_quota("1100m")

    def delete_a_pod(self):
        pod = self.rng.choice(self.stage.pods(self.rng.choice(list(APPS))))
        self.stage.box.api.delete(f"{self.stage.core}/pods/{pod['metadata']['name']}")

    def set_quota(self, hard):
        self.stage.box.api.patch(QUOTAS.path(self.stage.namespace, "cpu"), {"spec": {"hard": {"requests.cpu": hard}}})


KINDS = [
    Faults.kill_the_operator,
    Faults.stop_the_operator,
    Faults.restart_the_api_server,
    Faults.refuse_the_token,
    Faults.stop_prometheus,
    Faults.cut_the_watches,
    Faults.delete_pods,
    Faults.shrink_the_quota,
]


@pytest.fixture
def wire(stage, tmp_path):
    direct = stage.operators.kubeconfig
    with relay(stage.box.api_port) as wire:
        stage.operators.stop()
        stage.operators.kubeconfig = tmp_path / "kubeconfig"
        stage.operators.kubeconfig.write_text(direct.read_text().replace(f":{stage.box.api_port}", f":{wire.port}"))
        yield wire
        stage.operators.stop()
    stage.operators.kubeconfig = direct


def test_the_rules_hold_after_each_fault(stage, own_prometheus, wire):
    own_prometheus()
    rng, count = random.Random(int(os.environ.get("SEED", "1"))), int(os.environ.get("FAULTS", len(KINDS)))
    faults, rules = Faults(stage, rng, wire), Rules(stage)
    stage.apply(m.quota("cpu", {"requests.cpu": "1100m"}), m.sizer())
    for app, (_, size) in APPS.items():
        stage.start(m.deployment(app, m.container("app", *size), replicas=2, surge=1), 120, 50, times=minutes(2, 7200))

    def templates():
        return [
            each["spec"]["template"] for each in stage.box.api.get(OWNERS["Deployment"].path(stage.namespace))["items"]
        ]

    before, series = templates(), [kind for _ in range(count) for kind in rng.sample(KINDS, len(KINDS))][:count]
    faults.operate()
    for number, fault in enumerate(series, 1):
        stage.await_sized(timeout=120)
        print(time.strftime("%H:%M:%S"), number, fault.__name__)
        fault(faults)

        rules.check(CLASSES)
        stage.await_sized(where=lambda status: is_settled(stage, status), timeout=120)
        stage.assert_quiet(seconds=2)
        assert not any(rules.overdrawn().values())
        pods = rules.read()[0]
        assert [status["restartCount"] for pod in pods for status in pod["status"]["containerStatuses"]] == [0] * 4
        assert not any(each["metadata"].get("finalizers") for each in (*pods, stage.sizer()))
        assert (templates(), stage.evictions()) == (before, 0)
        assert "Traceback" not in stage.operators.log(), stage.operators.log()
    print(dict(Counter(fault.__name__ for fault in series)))


def is_settled(stage, status):
    is_counted = all(workload["pods"] == 2 for workload in status.body["workloads"])
    # Pods are at their target under the cut quota too, so status must have seen that the quota is whole again.
    is_whole = [quota["hard"] for quota in status.body["quotas"]] == ["1100m"]
    return is_counted and is_whole and all(stage.sizes(app) == [status.target(app)] * 2 for app in APPS)
