import pytest

from tests.support import manifests as m
from verticalsizer.kube.owner import Owner
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.prometheus.pod_names import PodNames
from verticalsizer.prometheus.queries import Queries
from verticalsizer.prometheus.settings import Labels, Matcher

LONG = "a-very-long-name-that-kubernetes-has-to-cut-in-pod-names-"  # This is 57 characters long.


def owner(kind, name, controller=None, generate_name="", **spec):
    body = m.workload(kind, name, m.container(), spec=spec)
    body["metadata"]["generateName"] = generate_name
    if controller:
        body["metadata"]["ownerReferences"] = [{"kind": controller[0], "name": controller[1], "controller": True}]
    return Owner.parse(kind, body)


OWNERS = [
    *(owner("Deployment", name) for name in ("web", "web-api", LONG[:52], f"{LONG}one", f"{LONG}x-a", f"{LONG}x-b")),
    *(owner(kind, "db") for kind in ("StatefulSet", "Job")),
    owner("StatefulSet", "db-1"),
    owner("DaemonSet", "web-agent"),
    owner("CronJob", "web"),
    owner("Job", "batch", completionMode="Indexed"),
    owner("Job", f"{LONG}job", completionMode="Indexed"),
    owner("ReplicaSet", "canary-5d8f7c9b6d", ("Rollout", "canary")),
    owner("Job", "queue-x7k2p", ("ScaledJob", "queue"), "queue-"),
]
PODS = [
    Pod("lonely", (), {}),
    Pod("db-7", (), {}),
    Pod("runner-x7k2p", (), {}, generate_name="runner-", controller=Ref("RunnerSet", "ci")),
    Pod("pg-main-3", (), {}, controller=Ref("Cluster", "pg")),
]
NAMES = PodNames(Snapshot("shop", pods=tuple(PODS), owners={o.ref: o for o in OWNERS}))

CASES = {
    "web-5d8f7c9b6d-x7k2p": ["Deployment web"],
    "web-api-5d8f7c9b6d-x7k2p": ["Deployment web-api"],
    "web-agent-x7k2p": ["DaemonSet web-agent"],
    "web-29456789-x7k2p": ["CronJob web"],
    "web-deleted-5d8f7c9b6d-x7k2p": [],
    "web-backend-x7k2p": [],
    "db-0": ["StatefulSet db"],
    "db-1-0": ["StatefulSet db-1"],
    "db-x7k2p": ["Job db"],
    "db-7": ["Pod db-7"],
    "batch-12-x7k2p": ["Job batch"],
    f"{LONG[:54]}-12-x7k2p": [f"Job {LONG}job"],
    "canary-84b9f6c7d5-x7k2p": ["Rollout canary"],
    "queue-bcdfg-x7k2p": ["ScaledJob queue"],
    "runner-bcdfg": ["RunnerSet ci"],
    "pg-main-1": ["Cluster pg"],
    "lonely": ["Pod lonely"],
    "lonely-x7k2p": [],
    f"{LONG[:52]}-5d8f7x7k2p": [f"Deployment {LONG[:52]}"],
    f"{LONG}ox7k2p": [f"Deployment {LONG}one"],
    f"{LONG}xx7k2p": [f"Deployment {LONG}x-a", f"Deployment {LONG}x-b"],
}


@pytest.mark.parametrize(("name", "workloads"), CASES.items())
def test_a_past_pod_is_tied_to_its_workload_and_queried_with_it(name, workloads):
    found = NAMES.workloads_of(name)
    assert sorted(map(str, found)) == workloads
    assert all(name.startswith(tuple(NAMES.prefixes_of(workload))) for workload in found)


def test_names_stay_text_in_a_query():
    query = Queries('a"}', 300, Labels(), [Matcher("cluster", "=", '"} or up{')]).memory(["web.v2-", 'x")|.*'])
    assert r'namespace="a\"}"' in query
    assert r'pod=~"(web\\.v2-|x\"\\)\\|\\.\\*).*",cluster="\"} or up{"}' in query
