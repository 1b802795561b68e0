"""When a namespace is reconciled again."""

import time
from http import HTTPStatus
from unittest.mock import MagicMock

import pytest

from tests.support import manifests as m
from tests.support.world import World
from verticalsizer.client.api import ApiError
from verticalsizer.controller.namespace_worker import Jobs, NamespaceWorker


def worker_for(world):
    """Return a worker for the world's namespace, with its dependencies and its queue."""
    deps, queue, jobs = MagicMock(interval=60, step=300), MagicMock(), Jobs("reconcile", "load", "read")
    deps.cache.sizers.return_value = world.sizers()
    deps.cache.snapshot.return_value = deps.reader.with_unwatched.return_value = world.snapshot()
    deps.cache.node_loads.with_loads.side_effect = lambda snapshot, _: snapshot
    deps.resize_rate.take.return_value = (0, 0)
    return NamespaceWorker("shop", deps, queue, jobs), deps, queue


def test_a_reconcile_that_fails_while_history_is_loading_does_not_queue_itself_again():
    worker, deps, queue = worker_for(World(m.deployment("web", m.container("app", "1", "1Gi")), m.sizer()))
    deps.cache.check.side_effect = [None, ApiError(HTTPStatus.FORBIDDEN, "forbidden")]
    for _ in range(2):
        assert worker.reconcile_once()
        assert [call.args for call in queue.request.call_args_list] == [("load", "shop")]


def test_a_status_write_gives_way_to_waiting_rescues_but_not_for_long(monkeypatch):
    worker, deps, queue = worker_for(World(m.sizer()))
    queue.is_urgent.return_value = True
    writes = []
    for now in (100, 105, 111, 112):
        monkeypatch.setattr(time, "monotonic", lambda now=now: now)
        worker.reconcile_once()
        writes.append(deps.writer().status.call_count)
    assert writes == [0, 0, 1, 1]


@pytest.mark.parametrize(("generation", "writes"), [(1, ["resize", "status"]), (2, ["status"])], ids=["same", "edited"])
def test_a_killed_pod_is_resized_before_the_status_write_unless_its_sizer_was_edited(generation, writes, monkeypatch):
    world = World(m.deployment("web", m.container("app", "1", "1Gi/1Gi")), m.sizer()).oom_kill()
    monkeypatch.setattr(time, "time", lambda: world.now)
    worker, deps, _ = worker_for(world)
    deps.api.items.return_value = [{"metadata": {"uid": world.sizers()[0].uid, "generation": generation}}]
    deps.writer().status.side_effect = ApiError(HTTPStatus.CONFLICT, "edited")
    worker.reconcile_once()
    assert [name for name, _, _ in deps.writer().method_calls if name != "event"] == writes
