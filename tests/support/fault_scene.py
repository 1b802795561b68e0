"""Four pods under one quota, and an operator whose connections can be broken. Faults are injected here."""

import time
from collections import Counter
from contextlib import contextmanager

from sandbox import pod_status, wait_until
from tests.support import manifests as m
from tests.support.proxy import gateway
from tests.support.relay import operator_behind_relay
from tests.support.rules import Rules
from tests.support.stage import minutes
from verticalsizer.client.api_resources import OWNERS, PODS, QUOTAS, SIZERS

APPS = {"a": ("Burstable", ("50m", "64Mi/256Mi")), "b": ("Guaranteed", ("100m/100m", "128Mi/128Mi"))}
WHOLE_QUOTA = "1100m"
LOW_PADDINGS = (15, 60)  # With these, the quota has room for one more pod at its target.
_PADDINGS = (*LOW_PADDINGS, 120)
_MILLICORES, _MIB = 120, 50  # Each pod's generated usage.


@contextmanager
def fault_scene(stage, rng, directory):
    """Yield a `Scene`. The stage must have its own Prometheus, because faults stop it."""
    with gateway(stage.prometheus.url) as proxy, operator_behind_relay(stage, directory) as wire:
        yield Scene(stage, rng, wire, proxy)


class Scene:
    def __init__(self, stage, rng, wire, gateway):
        self.stage, self.rng, self.wire, self.gateway = stage, rng, wire, gateway
        self.api, self.namespace = stage.box.api, stage.namespace
        self._rules, self._padding = Rules(stage), _PADDINGS[0]
        stage.apply(m.quota("cpu", {"requests.cpu": WHOLE_QUOTA}), self._sizer())
        for app, (_, size) in APPS.items():
            deployment = m.deployment(app, m.container("app", *size), replicas=2, surge=1)
            stage.start(deployment, _MILLICORES, _MIB, times=minutes(2, 7200))
        self._first_templates = self._templates()
        self.operate()

    @property
    def operator(self):
        return self.stage.operators.process

    def operate(self):
        self.stage.operate(flags=[f"--prometheus-url={self.gateway.url}", "--prometheus-timeout=3s"], webhook=True)

    def run(self, faults):
        """Inject each fault in turn, and check that the operator recovers from it."""
        self._await_settled()
        for number, fault in enumerate(faults, 1):
            print(time.strftime("%H:%M:%S"), number, fault.__name__)
            fault(self)
            self._assert_recovers()
        print(time.strftime("%H:%M:%S"), dict(Counter(fault.__name__ for fault in faults)))

    def stir(self, paddings=_PADDINGS):
        """Give the sizer another of these paddings, so that pods are resized. Return at some point during that."""
        self._choose_padding(paddings)
        self.api.patch(SIZERS.path(self.namespace, "sizer"), self._sizer())
        time.sleep(self.rng.uniform(0, 0.6))

    def recreate_sizer(self, paddings=_PADDINGS):
        self._choose_padding(paddings)
        self.api.delete(SIZERS.path(self.namespace, "sizer"))
        self.api.create(SIZERS.path(self.namespace), self._sizer())

    def delete_a_pod(self, options=None):
        """Delete one of the pods, and return its name."""
        name = self.rng.choice(self.stage.pods(self.rng.choice(list(APPS))))["metadata"]["name"]
        self.api.delete(PODS.path(self.namespace, name), options)
        return name

    def set_quota(self, hard):
        self.api.patch(QUOTAS.path(self.namespace, "cpu"), {"spec": {"hard": {"requests.cpu": hard}}})

    def check_rules(self):
        self._rules.check({app: {qos_class} for app, (qos_class, _) in APPS.items()})

    def assert_no_traceback(self):
        assert "Traceback" not in self.stage.operators.log(), self.stage.operators.log()

    def await_new_pods_sized(self):
        """Wait until the webhook gives a new pod its target. The padding must be one of `LOW_PADDINGS`."""
        (replica_set,) = self.api.get(f"{OWNERS['ReplicaSet'].path(self.namespace)}?labelSelector=app=a")["items"]

        def gets_target():
            answer, status = self._rules.try_new_pod(replica_set), self.stage.status()
            size = answer.ok and m.size_of(answer.json()["spec"]["containers"][0]["resources"])
            return status and size == status.target("a")

        self._await_settled()
        wait_until("a new pod to be sized", gets_target)

    def _assert_recovers(self):
        self.check_rules()
        self._await_settled()
        self.stage.assert_quiet(seconds=2)
        assert not any(self._rules.overdrawn().values())
        pods = self._rules.read()[0]
        assert [status["restartCount"] for pod in pods for status in pod["status"]["containerStatuses"]] == [0] * 4
        assert not any(each["metadata"].get("finalizers") for each in (*pods, self.stage.sizer()))
        assert (self._templates(), self.stage.evictions()) == (self._first_templates, 0)
        self.assert_no_traceback()

    def _await_settled(self):
        self.stage.await_sized(Ready="True Reconciled", where=self._is_settled, timeout=120)

    def _is_settled(self, status):
        is_counted = [workload["pods"] for workload in status.body["workloads"]] == [2] * len(APPS)
        # Pods are at their target under a cut quota too, so status must have seen that the quota is whole again.
        is_whole = [quota["hard"] for quota in status.body["quotas"]] == [WHOLE_QUOTA]
        is_at_target = is_counted and all(self.stage.sizes(app) == [status.target(app)] * 2 for app in APPS)
        return is_whole and is_at_target and self._follows_padding(status)

    def _follows_padding(self, status):
        """Whether the plan is for the present spec. A re-created sizer may have its predecessor's generation."""
        need = pod_status.amount("cpu", status.container("a")["need"]["requests"]["cpu"])
        return abs(need - _MILLICORES * (100 + self._padding) / 100) <= 2

    def _choose_padding(self, paddings):
        self._padding = self.rng.choice([each for each in paddings if each != self._padding])

    def _sizer(self):
        return m.sizer(cpu={"paddingPercent": self._padding})

    def _templates(self):
        return [each["spec"]["template"] for each in self.api.get(OWNERS["Deployment"].path(self.namespace))["items"]]
