"""A `World` whose controllers act: pods are created, evicted and replaced, and quota admission is enforced.

Its arithmetic is its own, so that it can judge the product's. It handles pods with one container, and one quota on
requests.
"""

from dataclasses import replace

from tests.support.world import World
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.quantity import Resource, parse_quantity
from verticalsizer.kube.sizes import Side, Slot
from verticalsizer.model.action import Resize

REQUESTS, LIMITS = ([Slot("app", side, resource) for resource in Resource] for side in Side)
CPU_REQUEST, MEMORY_REQUEST = REQUESTS
CPU_LIMIT, MEMORY_LIMIT = LIMITS


class Simulation(World):
    def __init__(self, *objects):
        self.templates = {}  # By pod name.
        super().__init__(*objects, webhook=True)
        self.created = []  # The pods that have been created since the test last looked.
        self.stale = {}  # By workload: the samples that Prometheus has, if they have stopped coming.
        self._serial = 0

    def workload(self, name):
        (body,) = (each for each in self.of_kind("Deployment", "StatefulSet") if each["metadata"]["name"] == name)
        return body

    def pods_of(self, workload):
        return [pod for pod in self.pods.values() if pod.controller.name == workload]

    def template(self, workload):
        return Pod.parse(self.workload(workload)["spec"]["template"]).sizes

    def template_of(self, pod):
        """A pod keeps the template that it was created from."""
        return self.templates[pod.uid]

    def start(self, name, pod, controller):
        super().start(name, pod, controller)
        template = self.template(controller.name)
        self.templates[name] = template
        self.change(name, original={"app": template})  # As the webhook's annotation or a pod's generation records it.

    def set_sizes(self, name, sizes, *, by_us):
        return super().set_sizes(name, sizes, by_us=by_us).change(name, original={"app": self.templates[name]})

    def hard(self, slot):
        return parse_quantity(self.objects["ResourceQuota", "quota"]["spec"]["hard"][str(slot.dimension)])

    def used(self, slot):
        """A shrink frees nothing until the kubelet reports it."""
        return sum(max(pod.sizes[slot], pod.reported.get(slot, 0)) for pod in self.pods.values())

    def has_room_for(self, sizes):
        return all(self.used(slot) + sizes[slot] <= self.hard(slot) for slot in REQUESTS)

    def missing(self, workload):
        return self.workload(workload)["spec"]["replicas"] - len(self.pods_of(workload))

    def run_controllers(self):
        """Each owner deletes its newest surplus pods, and creates its missing ones if quota admits them."""
        for body in self.of_kind("Deployment", "StatefulSet"):
            name = body["metadata"]["name"]
            for pod in self.pods_of(name)[body["spec"]["replicas"] :]:
                del self.pods[pod.name]
            while self.missing(name):
                pod = self.admit(name, self.missing(name) - 1)
                if not self.has_room_for(pod.sizes):
                    assert not self.has_room_for(self.template(name)), "rule 3: refused only because of our size"
                    break
                self._serial += 1
                self.start(f"{name}-n{self._serial}", pod, pod.controller)
                self.change(f"{name}-n{self._serial}", created=self.now, ready_since=self.now)
                self.created.append(self.pods[f"{name}-n{self._serial}"])

    def run_kubelet(self):
        for name, pod in self.pods.items():
            self.change(name, reported=pod.sizes, resize=None)

    def disrupt(self, action):
        super().disrupt(action)
        if isinstance(action, Resize):
            return self.resize([action])
        del self.pods[action.pod.name]
        return ()

    def usage(self, snapshot, query):
        usage = super().usage(snapshot, query)
        return {ref: replace(each, containers=self.stale.get(ref.name, each.containers)) for ref, each in usage.items()}
