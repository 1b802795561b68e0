"""Tests the status of a cluster sizer."""

from tests.support import manifests as m
from tests.support.world import NOW, World
from verticalsizer.status.cluster_sizer_status import cluster_sizer_status

PARENT = {"metadata": {"generation": 1}}


def report(**spec):
    world = World(m.deployment("web", m.container("app", "1", "1Gi")), m.sizer(**spec)).uses("web", 200, 100)
    return world.settle().sizers()[0]


def conditions(status):
    return {each["type"]: (each["status"], each["reason"]) for each in status.to_json()["conditions"]}


def test_it_names_a_few_namespaces_however_many_are_amiss():
    advised = report(mode="Recommend")
    status = cluster_sizer_status(PARENT, {f"team-{n}": advised for n in range(5000)} | {"fine": report()}, [], NOW)
    assert (conditions(status)["Sized"], status.workloads) == (("False", "RecommendOnly"), 5001)
    assert len(status.model_dump_json()) < 2000


def test_it_is_sized_once_every_report_is_and_is_then_not_written_again():
    assert conditions(cluster_sizer_status(PARENT, {"a": report(), "b": None}, [], NOW))["Sized"] == (
        "False",
        "Progressing",
    )
    status = cluster_sizer_status(PARENT, {"a": report()}, [], NOW)
    assert conditions(status)["Sized"] == ("True", "AtTarget")
    assert cluster_sizer_status(PARENT | {"status": status.to_json()}, {"a": report()}, [], NOW + 60) is None


def test_a_refused_report_is_not_ready():
    status = cluster_sizer_status(PARENT, {"a": None}, ["a: denied by policy"], NOW)
    assert conditions(status)["Ready"] == ("False", "ClusterError")
