"""Snapshots for table tests of the plan. Whether the server agrees with the plan is tested in tests/cluster."""

from dataclasses import replace

from tests.support import manifests
from tests.support.status import Status
from tests.support.usage import STEP, flat_usage
from verticalsizer.cluster.reader import with_quotas
from verticalsizer.model.constraints import LimitRule
from verticalsizer.model.container_state import ContainerState, Run
from verticalsizer.model.moment import Moment
from verticalsizer.model.node import Neighbours, Node
from verticalsizer.model.owner import Owner
from verticalsizer.model.pod import Pod, Ref
from verticalsizer.model.provenance import Change
from verticalsizer.model.scalers import HorizontalScaler, active_vertical_scaler
from verticalsizer.model.sizer import Sizer
from verticalsizer.model.sizes import changes, format_resources, of_container
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.usage import WorkloadUsage
from verticalsizer.report.status import planned_status
from verticalsizer.sizing.actions.creation import size_new_pod
from verticalsizer.sizing.groups import select
from verticalsizer.sizing.plan import plan
from verticalsizer.sizing.rules.limit_range import with_defaults
from verticalsizer.sizing.rules.qos import qos_class
from verticalsizer.sizing.rules.quota import Ledger
from verticalsizer.sizing.sharing.interest import nodes_of_interest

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
    """A Deployment's pods belong to a ReplicaSet of the same name."""

    def __init__(self, *objects, webhook=False):
        self.objects = {(body["kind"], body["metadata"]["name"]): body for body in (node(), *objects)}
        self.pods, self.usage, self.doubts, self.now = {}, {}, {}, NOW
        self.fields = {"webhook_serving": webhook}
        self.neighbours, self.outage = {}, False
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
        room = Ledger.counted(snapshot.quotas, snapshot.pods, self.now).room | Ledger.shown(snapshot.pod_counts).room
        sizes = size_new_pod(pod, Ref(body["kind"], workload), Ledger(room), snapshot, siblings_to_come)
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

    def resize(self, name, sizes, *, by_us):
        """As the API server records it. A pod that the webhook left alone no longer shows what it was created with."""
        pod = self.pods[name]
        original = {c: was for c, was in pod.original.items() if pod.changed or was != of_container(c, pod.sizes)}
        earlier = {s: Change(self.now, by_us) if each.by_us == by_us else each for s, each in pod.changed.items()}
        changed = earlier | dict.fromkeys(changes(pod.sizes, sizes), Change(self.now, by_us))
        return self.change(name, sizes=sizes, original=original, changed=changed)

    def resize_by_hand(self, pod, *containers):
        sizes = {**self.pods[pod].sizes, **Pod.parse(manifests.pod(pod, *containers)).sizes}
        return self.resize(pod, sizes, by_us=False).change(pod, reported=sizes)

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
        self.usage.setdefault(workload, {})[container] = flat_usage(self.now, millicores, mib, **fields)
        return self

    def of_kind(self, *kinds):
        return [body for (kind, _), body in self.objects.items() if kind in kinds]

    def snapshot(self):
        owners = [Owner.parse(body["kind"], body) for body in self.of_kind(*WORKLOADS)]
        owners = [replace(owner, rolling_out=False) for owner in owners] + [
            replace(owner, ref=_creator(*owner.ref), controller=owner.ref, creates_pods=True, surge=0)
            for owner in owners
            if owner.ref.kind == "Deployment"
        ]
        snapshot = Snapshot(
            "shop",
            tuple(map(Sizer.parse, self.of_kind("VerticalSizer"))),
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
        return with_quotas(snapshot, self.of_kind("ResourceQuota"))

    def plan(self):
        snapshot = self.snapshot()
        selection = select(snapshot)
        nodes = nodes_of_interest(selection.groups, snapshot)
        snapshot = replace(snapshot, neighbours={n: self.neighbours.get(n, Neighbours({}, {})) for n in nodes})
        seen = dict.fromkeys(self.pods, self.now)
        usage = {
            ref: WorkloadUsage(self.usage.get(ref.name, {}), **{"last_seen": seen} | self.doubts.get(ref.name, {}))
            for ref in selection.lookbacks
        }
        self._planned_from = snapshot, selection
        return plan(snapshot, selection.groups, {} if self.outage else usage, Moment(self.now))

    def run_pass(self, kubelet=True):
        """Plans, takes its resizes as done, and returns it."""
        made = self.plan()
        snapshot, selection = self._planned_from
        for _, error in made.failures:
            raise error
        for resize in made.resizes:
            assert qos_class(resize.pod, resize.sizes) is qos_class(resize.pod, resize.pod.sizes)
            done = {"reported": resize.sizes, "resize": None} if kubelet else {}
            self.resize(resize.pod.name, resize.sizes, by_us=True).change(resize.pod.name, **done)
        self.status_writes = 0
        for sizer in snapshot.sizers:
            if status := planned_status(sizer, made, selection, self.now, has_webhook=snapshot.webhook_serving):
                self.objects["VerticalSizer", sizer.name]["status"] = sizer.status | status  # a merge patch
                self.status_writes += 1
        return made

    def settle(self, passes=12):
        """Time passes only for a shrink that is on trial."""
        for _ in range(passes):
            made = self.run_pass()
            if not made.resizes and not self.status_writes:
                ends = [trial.end for w in made.workloads if (trial := w.group.notes.trial) and trial.end]
                if max(ends, default=0) <= self.now:
                    return self
                self.wait(max(ends) - self.now)
        raise AssertionError("the plan does not settle")

    def wait(self, seconds):
        """The same usage goes on."""
        self.now += seconds
        steps = int(self.now) // STEP - int(self.now - seconds) // STEP

        def later(usage):
            return replace(usage, samples={r: replace(s, end=s.end + steps * STEP) for r, s in usage.samples.items()})

        for containers in (
            *self.usage.values(),
            *(c for d in self.doubts.values() for c in d.get("by_node", {}).values()),
        ):
            containers.update({name: later(usage) for name, usage in containers.items()})
        return self

    def oom_kill(self, pod="web-0", container="app"):
        return self.crash(pod, container, exit_code=137, is_oom=True)

    def crash(self, pod="web-0", container="app", *, exit_code=1, is_oom=False, ran_for=3600, is_down=False):
        restarts = self.wait(10).pods[pod].states.get(container, ContainerState()).restarts
        run = Run(self.now - ran_for, self.now, exit_code)
        state = ContainerState(restarts + 1, 0 if is_down else self.now, self.now if is_oom else None, run, not is_down)
        return self.change(pod, states={container: state})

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
