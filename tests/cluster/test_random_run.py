"""Runs seeded random steps against the real control plane. Set SEED to get a different run."""

import os
import random
import time

from sandbox import wait_until
from tests.support import manifests as m
from tests.support.rules import Rules
from tests.support.stage import ON_LARGE_NODE, minutes
from verticalsizer.client.api_resources import OWNERS, QUOTAS

STEPS = 200
# The memory limits cover any usage in this test, because a limit is never reclaimed below the peaks.
APPS = {
    "a": ("high", "Burstable", ("100m", "64Mi/256Mi")),
    "b": ("high", "Guaranteed", ("200m/200m", "256Mi/256Mi")),
    "c": ("patient", "Burstable", ("300m/1", "200Mi/256Mi")),
    "d": ("low", "Burstable", ("100m", "100Mi/256Mi")),
    "e": ("low", "Guaranteed", ("100m/100m", "256Mi/256Mi")),
}
HARD = {"requests.cpu": ["2", "3", "4500m", "7"], "limits.memory": ["4Gi", "5Gi", "8Gi"]}


class Run:
    def __init__(self, stage, rng):
        self.stage, self.rng, self.rules = stage, rng, Rules(stage)
        self.classes = {app: {tier} for app, (_, tier, _) in APPS.items()}
        self.usage = dict.fromkeys(APPS, 50)
        self.past_pods = (f"5d8f7c9b6d-{a}{b}bcd" for a in "bcdfghjklmnpqrstvwxz" for b in "bcdfghjklmnpqrstvwxz")

    def patch(self, resource, name, spec):
        self.stage.box.api.patch(resource.path(self.stage.namespace, name), {"spec": spec})

    def scale(self, app):
        self.patch(OWNERS["Deployment"], app, {"replicas": self.rng.randint(1, 4)})

    def roll_out(self, app):
        self.patch(
            OWNERS["Deployment"], app, {"template": {"metadata": {"annotations": {"at": str(self.rng.random())}}}}
        )

    def edit_quota(self, _):
        name, line = self.rng.choice([("all", "requests.cpu"), ("all", "limits.memory"), ("low", "requests.cpu")])
        self.patch(
            QUOTAS, name, {"hard": {line: self.rng.choice(HARD[line] if name == "all" else ["800m", "1500m", "3"])}}
        )
        self.stage.await_quota(name)

    def shift_usage(self, app):
        """Raise usage by adding a busier past replica. Targets go down only when a sizer's padding is reduced."""
        self.usage[app] += self.rng.choice([30, 100])
        mib = self.rng.choice([60, 120, 200])
        self.stage.write_usage(f"{app}-{next(self.past_pods)}", self.usage[app], mib, times=minutes(0.02))

    def add_or_edit_sizer(self, app):
        tier = self.rng.choice([None, None, "Guaranteed", "Burstable"])
        self.classes[app] |= {tier}
        mode = self.rng.choice(["InPlace", "InPlace", "InPlaceOrRecreate", "Recommend"])
        cpu = {"percentile": 100, "paddingPercent": self.rng.choice([0, 15, 60])}
        self.stage.apply(m.sizer(app, app=app, mode=mode, cpu=cpu, **({"qosClass": tier} if tier else {})))


def test_the_rules_hold_after_each_step_and_the_run_ends_settled(stage):
    run = Run(stage, random.Random(int(os.environ.get("SEED", "1"))))
    stage.apply(m.quota("all", {line: values[1] for line, values in HARD.items()}))
    stage.apply(m.quota("low", {"requests.cpu": "1500m"}, classes=("In", "low")))
    for app, (priority, _, size) in APPS.items():
        web = m.deployment(
            app, m.container("app", *size), replicas=2, surge=1, priorityClassName=priority, **ON_LARGE_NODE
        )
        stage.start(web, 50, 60)
    stage.operate(m.sizer("a", app="a"), webhook=True)

    for _ in range(STEPS):
        step = run.rng.choice([run.scale, run.roll_out, run.edit_quota, run.shift_usage, run.add_or_edit_sizer])
        pods, before = stage.box.api.get(f"{stage.core}/pods"), run.rules.overdrawn()
        step(run.rng.choice(list(APPS)))
        time.sleep(0.3)
        run.rules.check(run.classes)
        if step != run.edit_quota and any(amount > before[line] for line, amount in run.rules.overdrawn().items()):
            assert not run.rules.grown_past_quota(pods)

    def is_settled():
        before = stage.versions()
        time.sleep(5)
        return stage.versions() == before

    wait_until("the namespace to settle", is_settled, 90)
    run.rules.check(run.classes)
    assert len(stage.events("Resized")) > 100
