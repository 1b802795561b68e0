"""Snapshots for table tests of the plan. Whether the server agrees with the plan is tested in tests/cluster."""

from dataclasses import replace

from tests.support import manifests
from tests.support.status import Status
from tests.support.usage import flat_usage
from verticalsizer.model.constraints import LimitRule, Quota
from verticalsizer.model.node import Node
from verticalsizer.model.owner import Owner
from verticalsizer.model.pod import Pod, Ref
from verticalsizer.model.sizer import Sizer
from verticalsizer.model.sizes import format_resources
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.usage import WorkloadUsage
from verticalsizer.report.conditions import when_planned
from verticalsizer.report.status import status_update
from verticalsizer.report.workloads import workload_entries
from verticalsizer.sizing.groups import select
from verticalsizer.sizing.plan import plan
from verticalsizer.sizing.rules.qos import qos_class

NOW = 1_800_000_000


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
    def __init__(self, *objects):
        self.objects = {(body["kind"], body["metadata"]["name"]): body for body in (node(), *objects)}
        self.pods, self.usage, self.doubts, self.now = {}, {}, {}, NOW
        for (kind, name), body in self.objects.items():
            if kind == "Pod":
                self._start(name, body, None)
            elif "template" in body["spec"]:
                for index in range(body["spec"].get("replicas", 1)):
                    self._start(f"{name}-{index}", body["spec"]["template"], Ref(kind, name))

    def _start(self, name, body, controller):
        pod = Pod.parse(body)
        priority = manifests.PRIORITIES.get(pod.priority_class, 0)
        fields = {"uid": name, "phase": "Running", "node": pod.node or "node", "created": NOW - 60}
        self.pods[name] = replace(
            pod, name=name, controller=controller, reported=pod.sizes, priority=priority, **fields
        )

    def put(self, body):
        self.objects[body["kind"], body["metadata"]["name"]] = body
        return self

    def change(self, pod, **fields):
        self.pods[pod] = replace(self.pods[pod], **fields)
        return self

    def run_at(self, pod, *containers):
        sizes = {**self.pods[pod].sizes, **Pod.parse(manifests.pod(pod, *containers)).sizes}
        return self.change(pod, sizes=sizes, reported=sizes)

    def uses(self, workload, millicores, mib, container="app", **fields):
        self.usage.setdefault(workload, {})[container] = flat_usage(self.now, millicores, mib, **fields)
        return self

    def of_kind(self, *kinds):
        return [body for (kind, _), body in self.objects.items() if kind in kinds]

    def snapshot(self):
        owners = [
            Owner.parse(b["kind"], b) for b in self.of_kind("Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob")
        ]
        return Snapshot(
            "shop",
            tuple(map(Sizer.parse, self.of_kind("VerticalSizer"))),
            tuple(self.pods.values()),
            {owner.ref: owner for owner in owners},
            tuple(line for body in self.of_kind("ResourceQuota") for line in Quota.parse_lines(body)),
            tuple(rule for body in self.of_kind("LimitRange") for rule in LimitRule.parse_rules(body)),
            {body["metadata"]["name"]: Node.parse(body) for body in self.of_kind("Node")},
        )

    def run_pass(self, kubelet=True):
        """Plans, takes the plan as done, and returns it."""
        snapshot = self.snapshot()
        selection = select(snapshot)
        usage = {
            ref: WorkloadUsage(self.usage.get(ref.name, {}), **self.doubts.get(ref.name, {}))
            for ref in selection.lookbacks
        }
        made = plan(snapshot, selection.groups, usage, self.now)
        for _, error in made.failures:
            raise error
        for resize in made.resizes:
            assert qos_class(resize.pod, resize.sizes) is qos_class(resize.pod, resize.pod.sizes)
            self.change(resize.pod.name, sizes=resize.sizes, **({"reported": resize.sizes} if kubelet else {}))
        self.status_writes = 0
        for sizer in snapshot.sizers:
            plans = [w for w in made.workloads if w.group.sizer is sizer]
            conditions = when_planned(sizer, plans, selection.lost.get(sizer.name, {}), [])
            entries = workload_entries(plans, sizer.status.get("workloads", ()))
            if status := status_update(sizer, conditions, entries, self.now):
                self.objects["VerticalSizer", sizer.name]["status"] = status
                self.status_writes += 1
        return made

    def settle(self):
        for _ in range(6):
            if not self.run_pass().resizes and not self.status_writes:
                return self
        raise AssertionError("the plan does not settle")

    def status(self, name="sizer"):
        return Status(self.objects["VerticalSizer", name]["status"])

    def size(self, pod="web-0", container="app"):
        return manifests.size_of(format_resources(container, self.pods[pod].sizes))

    def cpu(self, *pods):
        return [self.size(pod)[0] for pod in pods]
