"""Compares our model of admission with the real API server, on seeded random cases."""

import random
import time
from collections import Counter
from http import HTTPStatus

import pytest

from sandbox import FROZEN, wait_until
from tests.support import generated
from tests.support import manifests as m
from tests.support.stage import ON_LARGE_NODE
from tests.support.usage import flat_usage
from tests.support.versions import LOWERS_MEMORY_LIMITS
from verticalsizer.api.sizer import Sizer
from verticalsizer.client.api_resources import LIMIT_RANGES, PODS, QUOTAS
from verticalsizer.client.writer import resize_patch
from verticalsizer.kube.limit_range import LimitRule, with_defaults
from verticalsizer.kube.pod import Pod, Role
from verticalsizer.kube.qos import qos_class
from verticalsizer.kube.quantity import Resource, format_quantity
from verticalsizer.kube.resize_rules import check_resize
from verticalsizer.kube.resource_quota import Ledger, Quota
from verticalsizer.kube.sizes import request_and_limit
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.timing import Timing
from verticalsizer.model.usage import WorkloadUsage
from verticalsizer.reconciler.read_only import FixedUsage, ReadOnlyClient
from verticalsizer.reconciler.reconcile import reconcile

NAMESPACES, PODS_EACH, RESIZES_EACH = 125, 4, 6


class Case:
    """A namespace whose pods were created before its quotas and LimitRanges, which is the hardest order."""

    def __init__(self, api, seed):
        self.api, self.rng, self.namespace = api, random.Random(seed), f"agreement-{seed}"
        api.create("/api/v1/namespaces", {"metadata": {"name": self.namespace}})

    def create_pods(self):
        account = f"/api/v1/namespaces/{self.namespace}/serviceaccounts/default"
        wait_until("the ServiceAccount", lambda: self.api.request("GET", account).ok)
        for index in range(PODS_EACH):
            containers, fields = generated.pod_fields(self.rng)
            fields |= self.rng.choice(
                [{}] * 8 + [{"runtimeClassName": "overhead"}] * 3 + [{"resources": {"requests": {"cpu": "20"}}}]
            )
            self.api.create(
                PODS.path(self.namespace),
                m.pod(f"pod-{index}", *containers, nodeName="large", **ON_LARGE_NODE, **fields),
            )

    def create_constraints(self):
        wait_until("running pods", lambda: all(pod.phase == "Running" for pod in self.snapshot().pods))
        if self.rng.random() < 0.4:  # Leave one pod in the middle of a resize.
            self.api.patch(PODS.path(self.namespace, "pod-0"), {"metadata": {"annotations": {FROZEN: "true"}}})
            pod = self.snapshot().pods[0]
            self.resize(
                pod,
                {
                    slot: amount // 2000 * 1000 or amount
                    for slot, amount in pod.sizes.items()
                    if slot.container == "app"
                },
            )
        for index in range(self.rng.randint(1, 3)):
            self.api.create(QUOTAS.path(self.namespace), generated.quota(self.rng, f"quota-{index}"))
        for index, per_pod in enumerate((False, True)):
            if self.rng.random() < 0.3:
                self.api.create(
                    LIMIT_RANGES.path(self.namespace), generated.limit_range(self.rng, f"range-{index}", per_pod)
                )

    def tighten_quotas(self):
        for quota in self.await_count().quotas:
            hard = format_quantity(quota.dimension.resource, int(quota.used * self.rng.choice([0.9, 1, 1.05, 1.5, 4])))
            self.api.patch(QUOTAS.path(self.namespace, quota.name), {"spec": {"hard": {quota.key: hard}}})

    def await_count(self):
        """Wait until the quota controller arrives at exactly the usage that we calculate."""

        def agreed():
            quotas = self.api.get(QUOTAS.path(self.namespace))["items"]
            snapshot = self.snapshot()
            room = Ledger.from_pods(snapshot.quotas, snapshot.pods, time.time()).headroom
            is_counted = all(quota["status"].get("hard") == quota["spec"]["hard"] for quota in quotas)
            return is_counted and all(left == quota.hard - quota.used for quota, left in room.items()) and snapshot

        return wait_until(f"our count in {self.namespace}", agreed)

    def snapshot(self):
        def items(resource):
            return self.api.get(resource.path(self.namespace))["items"]

        bodies = items(PODS)
        pods = tuple(map(Pod.parse, bodies))
        assert [qos_class(pod, pod.sizes) for pod in pods] == [body["status"]["qosClass"] for body in bodies]
        return Snapshot(
            self.namespace,
            pods=pods,
            lowers_memory_limits=LOWERS_MEMORY_LIMITS,
            quotas=tuple(line for body in items(QUOTAS) for line in Quota.parse_lines(body)),
            limit_rules=tuple(rule for body in items(LIMIT_RANGES) for rule in LimitRule.parse_rules(body)),
        )

    def resize(self, pod, sizes, **params):
        patch = {"spec": resize_patch(pod, sizes)["spec"]}
        path = PODS.path(self.namespace, pod.name, "resize")
        # Retry after a conflict, which only means that admission lost a race with the quota controller.
        for _ in range(5):
            answer = self.api.request("PATCH", path, patch, "application/strategic-merge-patch+json", params)
            if answer.status_code != HTTPStatus.CONFLICT:
                break
            time.sleep(0.2)
        return answer

    def any_resize(self, pod, ledger):
        """Return a random resize. Some hit the edges: exactly a quota's headroom, or one thousandth more."""
        sizes = dict(pod.sizes)
        for _ in range(self.rng.choice([1, 1, 2])):
            container = self.rng.choices(pod.containers, [1 if c.role is Role.INIT else 10 for c in pod.containers])[0]
            resource = self.rng.choice(list(Resource))
            slots = request_and_limit(container.name, resource)
            base = sizes.get(slots[0], 50 * resource.unit)
            rooms = [
                room for quota, room in ledger.headroom.items() if quota.dimension.resource is resource and room > 0
            ]
            step = self.rng.choice(
                [-base // 2, -resource.unit, base // 10, base * 2, *rooms, *(room + 1 for room in rooms)]
            )
            for slot in self.rng.choice([slots, slots, slots[:1], slots[1:]]):
                sizes[slot] = max(sizes.get(slot, base) + step, resource.unit)
        return sizes


@pytest.fixture(scope="module")
def cases(box, operators):
    operators.stop()
    runtime = {
        "metadata": {"name": "overhead"},
        "handler": "runc",
        "overhead": {"podFixed": {"cpu": "7m", "memory": "3Mi"}},
    }
    box.api.create("/apis/node.k8s.io/v1/runtimeclasses", runtime)
    cases = [Case(box.api, seed) for seed in range(NAMESPACES)]
    for step in (Case.create_pods, Case.create_constraints, Case.tighten_quotas, Case.await_count):
        for case in cases:
            step(case)
    yield cases
    for case in cases:
        box.api.delete(PODS.path(case.namespace), {"gracePeriodSeconds": 0})


def test_our_verdict_and_class_agree_with_a_dry_run(cases):
    verdicts, disagreements = Counter(), []
    for case in cases:
        snapshot = case.snapshot()
        ledger = Ledger.from_pods(snapshot.quotas, snapshot.pods, time.time())
        for pod in snapshot.pods * RESIZES_EACH:
            sizes = case.any_resize(pod, ledger)
            ours = check_resize(pod, sizes, snapshot, ledger)
            theirs = case.resize(pod, sizes, dryRun="All")
            verdicts[ours.reason.value if ours else "Admitted"] += 1
            if theirs.ok == bool(ours):
                disagreements.append((case.namespace, pod.name, ours, theirs.json().get("message")))
            elif theirs.ok:
                assert Pod.parse(theirs.json()).sizes == with_defaults(pod, sizes, snapshot.limit_rules)
    print(dict(verdicts))
    assert not disagreements
    # Kubernetes 1.33 drops the field.
    has_pod_level = any(pod.pod_level for case in cases for pod in case.snapshot().pods)
    assert len(verdicts) == 5 + has_pod_level
    assert min(verdicts.values()) >= 50


def test_no_planned_resize_is_refused(cases):
    def sized_by(case):
        sizers = tuple(
            Sizer.parse(m.sizer(pod.name, app=pod.name, **generated.spec(case.rng))) for pod in case.snapshot().pods
        )
        usage = {
            Ref("Pod", pod.name): WorkloadUsage(
                {c.name: flat_usage(time.time(), days=2, **generated.usage(case.rng)) for c in pod.containers},
                {pod.name: time.time()},
            )
            for pod in case.snapshot().pods
        }
        return sizers, usage

    sent = 0
    settings = {case: sized_by(case) for case in cases}
    for _ in range(2):  # The second round uses what the first one freed.
        for case, (sizers, usage) in settings.items():
            snapshot = case.snapshot()
            made = reconcile(
                sizers, ReadOnlyClient(sizers, snapshot), FixedUsage(usage), lambda: Timing(time.time())
            ).plan
            assert not made.failures
            for resize in made.resizes:
                answer = case.resize(resize.pod, resize.sizes)
                assert answer.ok, answer.text
                assert Pod.parse(answer.json()).sizes == resize.sizes
                sent += 1
    print(f"{sent} planned resizes")
    assert sent >= 200
