"""Sequences of events, with the 17 rules of docs/architecture.md checked after each one.

Hypothesis chooses the events. The choice is fixed, so that the test gives the same result each time. `make sequences`
tries many more, at random.
"""

import copy
import json
import os
import re

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from tests.support import manifests as m
from tests.support.simulation import CPU_REQUEST, LIMITS, MEMORY_LIMIT, REQUESTS, Simulation
from verticalsizer.kube.container_state import ContainerState
from verticalsizer.kube.quantity import parse_quantity
from verticalsizer.kube.sizes import changed_values
from verticalsizer.kube.times import DAY, HOUR
from verticalsizer.prometheus.pod_names import PodNames
from verticalsizer.prometheus.queries import Queries
from verticalsizer.prometheus.settings import Labels

WORKLOADS = {"web.v1": "Deployment", "db": "StatefulSet"}  # The dot must not act as a wildcard in PromQL.
OWNERS = {"web.v1": "a-web", "db": "b-all"}  # `b-all` selects both, and `a-web` counts as the older sizer.
SIZES = [("100m/400m", "100Mi/200Mi"), ("1/2", "1Gi/2Gi"), ("500m/500m", "512Mi/512Mi"), ("300m", "256Mi/1Gi")]
QUIET_STEPS = 5  # Together they outlast a canary.
MAX_MEMORY = "6Gi"  # Of the LimitRange.

workloads = st.sampled_from(sorted(WORKLOADS))
sizers = st.sampled_from(sorted(OWNERS.values()))
usages = st.tuples(st.sampled_from([20, 200, 900, 3000]), st.sampled_from([30, 150, 700, 3000]))
specs = st.fixed_dictionaries(
    {"mode": st.sampled_from(["InPlace", "InPlace", "InPlaceOrRecreate", "InPlaceOrRecreate", "Initial", "Recommend"])},
    optional={
        "qosClass": st.sampled_from(["Guaranteed", "Burstable"]),
        "cpu": st.just({"limitPolicy": "Fit"}),
        "memory": st.just({"limitPolicy": "Fit"}),
        "suspend": st.booleans(),
    },
)
quotas = st.tuples(st.sampled_from(["2", "4", "100"]), st.sampled_from(["3Gi", "6Gi", "200Gi"]))


def quota(cpu, memory):
    return m.quota("quota", {"requests.cpu": cpu, "requests.memory": memory})


def class_of(sizes):
    is_guaranteed = all(sizes.get(request) == sizes.get(limit) for request, limit in zip(REQUESTS, LIMITS, strict=True))
    return "Guaranteed" if is_guaranteed else "Burstable"


class Sequences(RuleBasedStateMachine):
    @initialize(
        sizes=st.tuples(st.sampled_from(SIZES), st.sampled_from(SIZES)),
        restarts=st.booleans(),
        usage=st.tuples(usages, usages),
        spec=st.tuples(specs, specs),
        hard=quotas,
    )
    def start(self, sizes, restarts, usage, spec, hard):
        self.resize_policy = {"web.v1": {}, "db": m.restarts_on("memory") if restarts else {}}
        apps = [self.manifest(name, size, replicas=2) for name, size in zip(WORKLOADS, sizes, strict=True)]
        both = [m.sizer("a-web", app="web.v1", **spec[0]), m.sizer("b-all", **spec[1])]
        self.world = Simulation(*apps, *both, quota(*hard), m.limit_range("range", max={"memory": MAX_MEMORY}))
        for name, (millicores, mib) in zip(WORKLOADS, usage, strict=True):
            self.world.uses(name, millicores, mib)
        self.is_kubelet_prompt = True
        self.raises = {}  # By pod uid or workload name: the slot, the raised amount, and until when it must hold.
        self.manual_limits = {}  # By workload: the highest limit that someone has set by hand.
        self.killed_under_lowered_limit = set()  # Pod uids.
        self.poisoned = set()

    def manifest(self, name, size, replicas):
        container = m.container("app", *size, **self.resize_policy[name])
        return m.workload(WORKLOADS[name], name, container, replicas=replicas)

    def spec(self, pod):
        return self.world.objects["VerticalSizer", OWNERS[pod.controller.name]]["spec"]

    # Events.

    @rule(workload=workloads, replicas=st.integers(0, 4))
    def scale(self, workload, replicas):
        self.world.scale(workload, replicas)

    @rule(workload=workloads, size=st.sampled_from(SIZES))
    def roll_out(self, workload, size):
        world = self.world
        before = world.template(workload)
        world.put(self.manifest(workload, size, world.workload(workload)["spec"]["replicas"]))
        for pod in world.pods_of(workload):
            del world.pods[pod.name]
        raised = {
            slot: amount for slot, amount in world.template(workload).items() if amount > before.get(slot, amount)
        }
        if world.template(workload) != before:
            self.raises[workload] = (raised, world.now + DAY)

    @rule(sizer=sizers, spec=specs)
    def edit(self, sizer, spec):
        body = self.world.objects["VerticalSizer", sizer]
        body["spec"] = {"selector": body["spec"]["selector"], **spec}
        body["metadata"]["generation"] = body["metadata"].get("generation", 1) + 1

    @rule(workload=workloads, usage=usages)
    def change_usage(self, workload, usage):
        self.poisoned.discard(workload)
        self.world.stale.pop(workload, None)
        self.world.uses(workload, *usage)

    @rule(workload=workloads, is_oom=st.booleans(), is_down=st.booleans())
    def kill(self, workload, is_oom, is_down):
        for pod in self.world.pods_of(workload)[:1]:
            self.world.crash(pod.name, exit_code=137 if is_oom else 1, is_oom=is_oom, ran_for=5, is_down=is_down)
            if pod.sizes[MEMORY_LIMIT] < self.world.template_of(pod)[MEMORY_LIMIT]:
                self.killed_under_lowered_limit.add(pod.uid)

    @rule(workload=workloads)
    def delete_a_pod(self, workload):
        for pod in self.world.pods_of(workload)[:1]:
            del self.world.pods[pod.name]

    @rule(workload=workloads)
    def raise_a_limit_by_hand(self, workload):
        for pod in self.world.pods_of(workload)[:1]:
            raised = {MEMORY_LIMIT: parse_quantity("5Gi")}
            if class_of(pod.sizes) == "Burstable" and pod.sizes[MEMORY_LIMIT] < raised[MEMORY_LIMIT]:
                self.world.set_sizes(pod.name, {**pod.sizes, **raised}, by_us=False)
                self.world.change(pod.name, reported={**pod.reported, **raised})
                self.raises[pod.uid], self.manual_limits[workload] = (raised, self.world.now + DAY), raised

    @rule(hard=quotas)
    def change_quota(self, hard):
        self.world.put(quota(*hard))

    @rule(is_down=st.booleans())
    def prometheus_outage(self, is_down):
        self.world.outage = is_down

    @rule(workload=workloads)
    def scraping_stops(self, workload):
        """The last samples are low, so trusting them would shrink the pods."""
        self.change_usage(workload, (20, 30))
        self.world.stale[workload] = dict(self.world.samples[workload])
        self.world.wait(HOUR)

    @rule(is_prompt=st.booleans())
    def kubelet_speed(self, is_prompt):
        self.is_kubelet_prompt = is_prompt

    @rule(seconds=st.sampled_from([60, 400, 2 * HOUR, 2 * DAY]))
    def wait(self, seconds):
        self.world.wait(seconds)

    @rule(workload=workloads)
    def break_a_workload(self, workload):
        """Its usage now makes the planner fail."""
        self.poisoned.add(workload)
        self.world.uses(workload, 200, 150, live_memory=float("nan"))

    @rule(sizer=sizers)
    def damage_a_status(self, sizer):
        for workload in self.world.objects["VerticalSizer", sizer].get("status", {}).get("workloads", ()):
            workload.setdefault("guards", {}).setdefault("raises", []).append({"cause": "FromALaterRelease"})
            workload["containers"][0]["need"] = {"requests": {"cpu": "some"}}

    @rule(workload=workloads)
    def recover(self, workload):
        for pod in self.world.pods_of(workload):
            if (state := pod.states.get("app")) and not state.started:
                self.world.change(pod.name, states={"app": state._replace(started=self.world.now, ready=True)})

    @rule()
    def settle(self):
        """With a prompt kubelet the writes to pods must end. Rules 3, 7 and 9 say what holds then."""
        self.is_kubelet_prompt, quiet_steps = True, 0
        for _ in range(40):
            self.world.wait(120)
            self.step()
            quiet_steps = 0 if self.world.sent or self.world.disruptions else quiet_steps + 1
            if quiet_steps == QUIET_STEPS:
                break
        self.rule_9_a_settled_namespace_gets_no_writes()
        self.rule_3_no_replica_waits_for_our_growth()
        self.rule_7_a_deleted_sizer_leaves_nothing_to_clean_up()

    # Two longer stories, which single events would seldom line up.

    @rule(workload=workloads)
    def grow_into_the_quota_and_scale_up(self, workload):
        self.change_usage(workload, (3000, 30))
        self.change_quota(("4", "200Gi"))
        self.settle()
        self.scale(workload, 4)
        self.settle()

    @rule(workload=workloads, is_oom=st.booleans())
    def fit_the_limits_and_fail_later(self, workload, is_oom):
        self.edit(OWNERS[workload], {"mode": "InPlace", **m.FIT})
        self.change_usage(workload, (20, 30))
        self.settle()
        self.wait(2 * HOUR)
        self.kill(workload, is_oom, is_down=False)

    # After each event: the controllers act, the operator reconciles, and its writes are checked.

    @invariant()
    def check_after_each_event(self):
        self.step()

    def step(self):
        world = self.world
        world.wait(2).run_controllers()
        for pod in world.created:
            self.rule_1_no_write_moves_a_pod_away_from_its_class(pod, world.template_of(pod))
            self.check_sizes(pod, world.template_of(pod), pod.sizes)
        world.created.clear()
        if self.is_kubelet_prompt:
            world.run_kubelet()

        before = copy.deepcopy(world)
        result = world.reconcile(kubelet=False)
        for resize in world.sent:
            pod = world.pods[resize.pod.name]
            self.rule_1_no_write_moves_a_pod_away_from_its_class(pod, resize.pod.sizes)
            self.rule_4_missing_data_shrinks_nothing(resize, before)
            self.rule_6_nothing_restarts_unless_allowed(resize)
            self.check_sizes(pod, resize.pod.sizes, resize.sizes)
        for action in world.disruptions:
            assert self.spec(action.pod)["mode"] == "InPlaceOrRecreate", "rule 6"
            assert not self.spec(action.pod).get("suspend"), "rule 6"
        self.rule_2_headroom_is_never_spent_twice(before)
        self.rule_5_only_pods_and_status_are_written(before)
        self.rule_8_the_process_holds_no_state(before)
        self.rule_8_a_lost_status_repeats_no_rescue()
        self.rule_10_a_pod_has_one_owner()
        self.rule_11_names_are_escaped_in_promql(result)
        self.rule_14_trouble_brings_the_template_back()
        self.rule_16_a_fault_stays_with_its_workload(result)
        self.rule_17_status_tells_the_truth()
        return result

    def check_sizes(self, pod, old, new):
        """The rules on any size that we give a pod, by a resize or at its creation."""
        assert new[MEMORY_LIMIT] <= parse_quantity(MAX_MEMORY), "rule 2: the LimitRange holds"
        self.rule_12_the_templates_limit_stands(pod, old, new)
        self.rule_13_a_raise_wins(pod, old, new)
        self.rule_15_growth_is_bounded(pod, old, new)

    def rule_1_no_write_moves_a_pod_away_from_its_class(self, pod, old):
        assert class_of(pod.sizes) in (class_of(old), self.spec(pod).get("qosClass"))

    def rule_2_headroom_is_never_spent_twice(self, before):
        for slot in REQUESTS:
            assert self.world.used(slot) <= max(self.world.hard(slot), before.used(slot))

    def rule_3_no_replica_waits_for_our_growth(self):
        """A replica is missing only if it would not fit even with every pod's growth given back."""
        world = self.world

        def without_growth(pod, slot):
            spec = self.spec(pod)
            is_resized = spec["mode"].startswith("InPlace") and not spec.get("suspend")
            # Memory that a container has been killed for, or that it would restart for, is not given back.
            may_give_back = is_resized and slot == CPU_REQUEST and pod.controller.name not in self.poisoned
            is_raised = slot in self.raises.get(pod.controller.name, ({}, 0))[0]
            return (
                min(pod.sizes[slot], world.template_of(pod)[slot])
                if may_give_back and not is_raised
                else pod.sizes[slot]
            )

        for name in filter(world.missing, WORKLOADS):
            assert any(
                sum(without_growth(pod, slot) for pod in world.pods.values()) + world.template(name)[slot]
                > world.hard(slot)
                for slot in REQUESTS
            )

    def rule_4_missing_data_shrinks_nothing(self, resize, before):
        """Growth may still be given back for a missing replica, and a nudge moves a value by one unit."""
        pod, name = resize.pod, resize.pod.controller.name
        if before.outage or name in before.stale:
            for slot, old in pod.sizes.items():
                given_back = (
                    before.template_of(pod).get(slot.request, 0) if any(map(before.missing, WORKLOADS)) else old
                )
                assert resize.sizes[slot] >= min(old, given_back) - slot.resource.unit

    def rule_5_only_pods_and_status_are_written(self, before):
        """That includes rule 7: no finalizer is added."""

        def without_status(world):
            return {key: {**body, "status": None} for key, body in world.objects.items()}

        assert without_status(self.world) == without_status(before)
        written = {action.pod.name for action in (*self.world.sent, *self.world.disruptions)}
        assert all(self.world.pods.get(name) == pod for name, pod in before.pods.items() if name not in written)

    def rule_6_nothing_restarts_unless_allowed(self, resize):
        pod, spec = self.world.pods[resize.pod.name], self.spec(resize.pod)
        if any(pod.restarts_on(slot) for slot in changed_values(resize.pod.sizes, resize.sizes)):
            is_failing = "app" in pod.states and self.world.now - pod.states["app"].last_run.ended < 5 * 60
            assert is_failing or (spec["mode"] == "InPlaceOrRecreate" and not spec.get("suspend"))

    def rule_7_a_deleted_sizer_leaves_nothing_to_clean_up(self):
        world = copy.deepcopy(self.world)
        world.objects = {key: body for key, body in world.objects.items() if key[0] != "VerticalSizer"}
        assert all(world.admit(name).sizes == world.template(name) for name in WORKLOADS)
        assert (world.reconcile_once().resizes, world.status_writes) == ([], 0)

    def rule_8_the_process_holds_no_state(self, before):
        """Another operator that is given a copy of the cluster, and of the back-off, makes the same writes."""
        if self.world.sent or self.world.disruptions:
            twin = copy.deepcopy(before)
            twin.reconcile(kubelet=False)
            assert (twin.pods, twin.objects) == (self.world.pods, self.world.objects)

    def rule_8_a_lost_status_repeats_no_rescue(self):
        """Without usage, only a kill that has had no answer raises a limit past the largest replica's."""
        if not (rescued := {each.pod.name: each.sizes for each in self.world.sent if each.is_rescue}):
            return
        world = copy.deepcopy(self.world)
        world.run_kubelet()
        for sizer in world.of_kind("VerticalSizer"):
            del sizer["status"]
        world.outage = True
        for resize in world.wait(2).reconcile().plan.resizes:
            replicas = self.world.pods_of(resize.pod.controller.name)
            killed = [pod for pod in replicas if "app" in pod.states and pod.states["app"].oom_killed]
            if all(pod.name in rescued and MEMORY_LIMIT in pod.changed for pod in killed):
                limits = [sizes[MEMORY_LIMIT] for pod in replicas for sizes in (pod.sizes, world.template_of(pod))]
                assert resize.sizes[MEMORY_LIMIT] <= max(limits)

    def rule_9_a_settled_namespace_gets_no_writes(self):
        for _ in range(2):
            self.world.reconcile()
            assert (self.world.sent, self.world.disruptions) == ([], [])
        assert not self.world.status_writes

    def rule_10_a_pod_has_one_owner(self):
        assert all(each.workload.sizer == OWNERS[each.pod.controller.name] for each in self.world.sent)
        for sizer in OWNERS.values():
            assert all(OWNERS[each["name"]] == sizer for each in self.world.status(sizer).body["workloads"])

    def rule_11_names_are_escaped_in_promql(self, result):
        names, queries = PodNames(result.snapshot), Queries("shop", 300, Labels(), ())
        for ref in result.selection.usage_query.lookbacks:
            (literal,) = re.findall(r'pod=~("(?:[^"\\]|\\.)*")', queries.cpu(names.prefixes_of(ref)))
            matches = re.compile(json.loads(literal)).fullmatch
            assert all(matches(pod.name) for pod in result.snapshot.pods if pod.controller.name == ref.name)
            assert not matches("webxv1-0")

    def rule_12_the_templates_limit_stands(self, pod, old, new):
        spec, template = self.spec(pod), self.world.template_of(pod)
        for slot in (slot for slot in LIMITS if slot in template):
            is_asked_for = slot.resource in spec or spec.get("qosClass") == "Guaranteed"
            assert is_asked_for or new[slot] >= min(old[slot] - slot.resource.unit, template[slot])

    def rule_13_a_raise_wins(self, pod, old, new):
        for subject in (pod.uid, pod.controller.name):
            raised, until = self.raises.get(subject, ({}, 0))
            for slot, amount in raised.items() if self.world.now < until else ():
                assert new[slot] >= min(amount, old[slot]) - slot.resource.unit

    def rule_14_trouble_brings_the_template_back(self):
        """It does so in one step, unless a Guaranteed pod lacks the quota for that or the planner fails on it."""
        for uid in self.killed_under_lowered_limit & self.world.pods.keys():
            pod = self.world.pods[uid]
            is_excused = self.spec(pod)["mode"] == "Recommend" or pod.controller.name in self.poisoned
            if not is_excused and class_of(pod.sizes) == "Burstable":
                assert pod.sizes[MEMORY_LIMIT] >= self.world.template_of(pod)[MEMORY_LIMIT]
        self.killed_under_lowered_limit.clear()

    def rule_15_growth_is_bounded(self, pod, old, new):
        template, manual = self.world.template_of(pod), self.manual_limits.get(pod.controller.name, {})
        for slot in (slot for slot in LIMITS if slot in template):
            assert new[slot] <= max(4 * template[slot], old[slot], manual.get(slot, 0))

    def rule_16_a_fault_stays_with_its_workload(self, result):
        failed = {key.ref.name for key in result.plan.failures}
        assert failed <= self.poisoned
        for name in WORKLOADS.keys() - failed:
            assert self.world.status(OWNERS[name]).container(name)["template"]

    def rule_17_status_tells_the_truth(self):
        for name, sizer in OWNERS.items():
            status = self.world.status(sizer)
            if status["Sized"] != "True AtTarget":
                continue
            assert not any(each.workload.sizer == sizer for each in (*self.world.sent, *self.world.disruptions))
            for pod in self.world.pods_of(name):
                is_our_size = pod.sizes != self.world.template_of(pod)
                assert pod.reported == pod.sizes
                assert not is_our_size or pod.states.get("app", ContainerState(started=1)).started


LONG_RUN = int(os.environ.get("SEQUENCES", "0"))
TestSequences = Sequences.TestCase
TestSequences.settings = settings(
    max_examples=LONG_RUN or 60,
    stateful_step_count=30 if LONG_RUN else 15,
    derandomize=not LONG_RUN,
    report_multiple_bugs=False,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),  # Those fail a test for being slow, which depends on the machine.
)
