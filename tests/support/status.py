"""Reads a sizer's status, and checks on every read that its conditions agree with each other."""

from tests.support.manifests import size_of
from verticalsizer.status.condition_types import CONDITION_TYPES


class Status:
    def __init__(self, body):
        self.body = body
        self.conditions = {condition["type"]: condition for condition in body["conditions"]}
        assert list(self.conditions) == [each.name for each in CONDITION_TYPES]
        assert all(condition["message"] for condition in self.conditions.values())
        if self["Sized"] == "True AtTarget":
            assert all(
                "target" in c and not c.get("stale") for w in body["workloads"] if w["pods"] for c in w["containers"]
            )
            assert self["QoSSatisfied"].startswith(("True", "False ClassUnreachable"))

    def __getitem__(self, type):
        return "{status} {reason}".format(**self.conditions[type])

    def message(self, type):
        return self.conditions[type]["message"]

    def container(self, workload="web", name="app"):
        (found,) = (
            c for w in self.body["workloads"] if w["name"] == workload for c in w["containers"] if c["name"] == name
        )
        return found

    def target(self, workload="web", name="app"):
        return size_of(self.container(workload, name)["target"])

    def caps(self, workload="web", name="app"):
        return {
            " ".join((c["resource"], c["reason"], c.get("name", ""))).strip()
            for c in self.container(workload, name).get("cappedBy", ())
        }
