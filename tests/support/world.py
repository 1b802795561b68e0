"""An in-memory namespace that `reconcile` runs against. `tests/cluster` checks that a real API server agrees."""

from dataclasses import replace

from tests.support import manifests
from tests.support.status import Status
from tests.support.usage import STEP, flat_usage
from verticalsizer.api.sizer import Sizer
from verticalsizer.client.namespace_records import with_quotas
from verticalsizer.client.records import QuotaRecord
from verticalsizer.guards.canary import CanaryState
from verticalsizer.kube.autoscalers import HorizontalScaler, active_vertical_scaler
from verticalsizer.kube.container_state import ContainerState, Run
from verticalsizer.kube.limit_range import LimitRule, with_defaults
from verticalsizer.kube.node import Node, NodeLoad
from verticalsizer.kube.node_clock import on_our_clock
from verticalsizer.kube.owner import Owner
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.qos import qos_class
from verticalsizer.kube.resource_quota import Ledger
from verticalsizer.kube.size_origin import Change
from verticalsizer.kube.sizes import changed_values, format_resources, of_container
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.timing import Timing
from verticalsizer.model.usage import WorkloadUsage
from verticalsizer.new_pod_sizing.size_new_pod import size_new_pod
from verticalsizer.planner.nodes_to_read import nodes_to_read
from verticalsizer.reasons import Cause, Reason
from verticalsizer.reconciler.backoff import PodBackoff
from verticalsizer.reconciler.interfaces import ResizeResult, StatusWrite
from verticalsizer.reconciler.reconcile import reconcile

NOW = 1_800_000_000
WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob")


def _creator(kind, name):
    return Ref("ReplicaSet" if kind == "Deployment" else kind, name)


def node(name="node", cpu="64", memory="256Gi", labels=None, taints=()):
    room = {"cpu": cpu, "memory": memory}
    status = {"capacity": room | {"cpu": "128"}, "allocatable": room}
    return {
        "kind": "Node",
        "metadata": {"name": name, "labels": labels or {}},
        "spec": {"taints": taints},
        "status": status,
    }


class World:
    """It is both the client and the usage source of `reconcile`. A ReplicaSet has its Deployment's name."""

    def __init__(self, *objects, webhook=False):
        self.objects = {(body["kind"], body["metadata"]["name"]): body for body in (node(), *objects)}
        self.pods, self.samples, self.usage_fields, self.now = {}, {}, {}, NOW
        self.fields = {"webhook_serving": webhook}
        self.node_loads, self.outage, self.plan_cache = {}, False, None
        self.clock_skew = 0  # How many seconds the nodes' clocks are ahead of ours.
        self.backoff, self.refusal, self.is_kubelet_prompt = PodBackoff(), None, True
        self.status_writes, self.sent, self.disruptions = 0, [], []  # Of the last reconcile.
        for (kind, name), body in self.objects.items():
            if kind == "Pod":
                self.start(name, Pod.parse(body), None)
            elif "template" in body["spec"]:
                for index in range(body["spec"].get("replicas", 1)):
                    self.start(f"{name}-{index}", Pod.parse(body["spec"]["template"]), _creator(kind, name))

    def start(self, name, pod, controller):
        priority = manifests.PRIORITIES.get(pod.priority_class, 0)
        fields = {"uid": name, "phase": "Running", "node": pod.node or "node", "created": self.now - 60}
        fields |= {"ready_since": self.now - 60, "priority": priority, "preempts": pod.priority_class != "patient"}
        self.pods[name] = replace(pod, name=name, controller=controller, reported=pod.sizes, **fields)

    def admit(self, workload="web", siblings_to_come=0):
        """What the webhook makes of this workload's next pod."""
        (body,) = (b for b in self.of_kind(*WORKLOADS) if b["metadata"]["name"] == workload)
        snapshot = self.snapshot()
        pod = replace(Pod.parse(body["spec"]["template"]), controller=_creator(body["kind"], workload))
        pod = replace(pod, sizes=with_defaults(pod, pod.sizes, snapshot.limit_rules))
        room = (
            Ledger.from_pods(snapshot.quotas, snapshot.pods, self.now).headroom
            | Ledger.from_status(snapshot.pod_counts).headroom
        )
        sizes = size_new_pod(self.sizers(), snapshot, pod, Ref(body["kind"], workload), Ledger(room), siblings_to_come)
        return pod if sizes is None else replace(pod, sizes=sizes)

    def create(self, name):
        pod = self.admit(name.rpartition("-")[0])
        self.start(name, pod, pod.controller)
        return self

    def scale(self, workload, replicas):
        (body,) = (b for b in self.of_kind(*WORKLOADS) if b["metadata"]["name"] == workload)
        body["spec"]["replicas"] = replicas
        return self

    def put(self, body):
        self.objects[body["kind"], body["metadata"]["name"]] = body
        return self

    def change(self, pod, **fields):
        self.pods[pod] = replace(self.pods[pod], **fields)
        return self

    def run_at(self, pod, *containers):
        sizes = {**self.pods[pod].sizes, **Pod.parse(manifests.pod(pod, *containers)).sizes}
        return self.change(pod, sizes=sizes, reported=sizes)

    def set_sizes(self, name, sizes, *, by_us):
        """As the API server records it. A pod that the webhook left alone no longer shows what it was created with."""
        pod = self.pods[name]
        original = {c: was for c, was in pod.original.items() if pod.changed or was != of_container(c, pod.sizes)}
        earlier = {s: Change(self.now, by_us) if each.by_us == by_us else each for s, each in pod.changed.items()}
        changed = earlier | dict.fromkeys(changed_values(pod.sizes, sizes), Change(self.now, by_us))
        return self.change(name, sizes=sizes, original=original, changed=changed)

    def resize_by_hand(self, pod, *containers):
        sizes = {**self.pods[pod].sizes, **Pod.parse(manifests.pod(pod, *containers)).sizes}
        return self.set_sizes(pod, sizes, by_us=False).change(pod, reported=sizes)

    def roll_out(self, body):
        """Replaces every pod of the workload, with no pass in between."""
        self.put(body)
        for name in [name for name in self.pods if name.rpartition("-")[0] == body["metadata"]["name"]]:
            self.create(name)
        return self

    def edit_sizer(self, **spec):
        body = self.objects["VerticalSizer", "sizer"]
        body["spec"] |= spec
        body["metadata"]["generation"] = body["metadata"].get("generation", 1) + 1
        return self

    def lose_status(self):
        del self.objects["VerticalSizer", "sizer"]["status"]
        return self

    def uses(self, workload, millicores, mib, container="app", **fields):
        self.samples.setdefault(workload, {})[container] = flat_usage(self.now, millicores, mib, **fields)
        return self

    def of_kind(self, *kinds):
        return [body for (kind, _), body in self.objects.items() if kind in kinds]

    def sizers(self):
        return [Sizer.parse(body) for body in self.of_kind("VerticalSizer")]

    def snapshot(self):
        owners = [Owner.parse(body["kind"], body) for body in self.of_kind(*WORKLOADS)]
        owners = [replace(owner, rolling_out=False) for owner in owners] + [
            replace(owner, ref=_creator(*owner.ref), controller=owner.ref, creates_pods=True, surge=0)
            for owner in owners
            if owner.ref.kind == "Deployment"
        ]
        snapshot = Snapshot(
            "shop",
            tuple(self.pods.values()),
            {owner.ref: owner for owner in owners},
            limit_rules=tuple(rule for body in self.of_kind("LimitRange") for rule in LimitRule.parse_rules(body)),
            nodes={body["metadata"]["name"]: Node.parse(body) for body in self.of_kind("Node")},
            horizontal_scalers=tuple(map(HorizontalScaler.parse, self.of_kind("HorizontalPodAutoscaler"))),
            vertical_scalers={
                ref: name
                for body in self.of_kind("VerticalPodAutoscaler")
                for ref, name in active_vertical_scaler(body).items()
            },
            taken_at=self.now,
            **self.fields,
        )
        return with_quotas(snapshot, map(QuotaRecord.parse, self.of_kind("ResourceQuota")))

    # What `reconcile` calls.

    def read_snapshot(self, sizers):
        return self.snapshot()

    def read_node_loads(self, snapshot, workloads):
        nodes = nodes_to_read(workloads, snapshot)
        return replace(snapshot, node_loads={name: self.node_loads.get(name, NodeLoad({}, {})) for name in nodes})

    def write_status(self, sizer, status):
        body = self.objects["VerticalSizer", sizer.name]
        body["status"] = body.get("status", {}) | status.to_json()  # It is a merge patch.
        self.status_writes += 1
        return StatusWrite.DONE

    def resize_ahead_of_status(self, rescues):
        return self.resize(rescues, None)

    def resize(self, resizes, surplus=None):
        for resize in resizes:
            assert qos_class(resize.pod, resize.sizes) is qos_class(resize.pod, resize.pod.sizes)
            self.sent.append(resize)
            if not self.refusal:
                applied = {"reported": resize.sizes, "resize": None} if self.is_kubelet_prompt else {}
                self.set_sizes(resize.pod.name, resize.sizes, by_us=True).change(resize.pod.name, **applied)
        return [ResizeResult(resize, self.refusal) for resize in resizes]

    def check_disruption(self, action):
        return None

    def disrupt(self, action):
        """The test decides what becomes of the pod."""
        self.disruptions.append(action)
        return ()

    @property
    def failure(self):
        return Cause(Reason.PROMETHEUS_UNREACHABLE, "Prometheus cannot be reached.") if self.outage else None

    def usage(self, snapshot, query):
        seen = {"last_seen": dict.fromkeys(self.pods, self.now)}
        return {
            ref: WorkloadUsage(self.samples.get(ref.name, {}), **seen | self.usage_fields.get(ref.name, {}))
            for ref in query.lookbacks
        }

    def timing(self):
        return Timing(self.now)

    def reconcile(self, kubelet=True, **options):
        """With `kubelet`, each resize is applied at once."""
        self.status_writes, self.sent, self.disruptions, self.is_kubelet_prompt = 0, [], [], kubelet
        return reconcile(self.sizers(), self, self, self.timing, self.backoff, plan_cache=self.plan_cache, **options)

    def reconcile_once(self, kubelet=True):
        """Reconciles, and returns the plan."""
        made = self.reconcile(kubelet).plan
        for error in made.failures.values():
            raise error
        return made

    def settle(self, passes=12):
        """Reconciles until nothing is written. Time passes only for a canary."""
        for _ in range(passes):
            made = self.reconcile_once()
            if not made.resizes and not self.status_writes:
                canaries = filter(None, (workload.state(CanaryState).trial for workload in made.workloads))
                end = max((canary.end_time or 0 for canary in canaries), default=0)
                if end <= self.now:
                    return self
                self.wait(end - self.now)
        raise AssertionError("the plan does not settle")

    def wait(self, seconds):
        """The same usage goes on."""
        self.now += seconds
        steps = int(self.now) // STEP - int(self.now - seconds) // STEP

        def later(usage):
            return replace(usage, samples={r: replace(s, end=s.end + steps * STEP) for r, s in usage.samples.items()})

        for containers in (
            *self.samples.values(),
            *(c for d in self.usage_fields.values() for c in d.get("by_node", {}).values()),
        ):
            containers.update({name: later(usage) for name, usage in containers.items()})
        return self

    def oom_kill(self, pod="web-0", container="app"):
        return self.crash(pod, container, exit_code=137, is_oom=True)

    def crash(self, pod="web-0", container="app", *, exit_code=1, is_oom=False, ran_for=3600, is_down=False):
        restarts = self.wait(10).pods[pod].states.get(container, ContainerState()).restarts
        now = self.now + self.clock_skew
        run = Run(now - ran_for, now, exit_code)
        return self.report(
            pod,
            ContainerState(restarts + 1, 0 if is_down else now, now if is_oom else None, run, not is_down),
            container,
        )

    def report(self, name, state, container="app"):
        """The kubelet reports a container's state, and our watch delivers it."""
        self.pods[name] = on_our_clock(replace(self.pods[name], states={container: state}), self.pods[name], self.now)
        return self

    def status(self, name="sizer"):
        return Status(self.objects["VerticalSizer", name]["status"])

    def size(self, pod="web-0", container="app"):
        return manifests.size_of(format_resources(container, self.pods[pod].sizes))

    def new_size(self, workload="web", container="app"):
        return manifests.size_of(format_resources(container, self.admit(workload).sizes))

    def limit(self, pod="web-0", resource="memory"):
        return self.size(pod)[resource == "memory"].partition("/")[2]

    def cpu(self, *pods):
        return [self.size(pod)[0] for pod in pods]
