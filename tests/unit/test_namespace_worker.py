"""When a namespace is reconciled again."""

from http import HTTPStatus
from unittest.mock import MagicMock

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


def test_a_status_write_gives_way_to_a_waiting_rescue_but_never_twice_in_a_row():
    worker, deps, queue = worker_for(World(m.sizer()))
    queue.is_urgent.return_value = True
    writes = []
    for _ in range(4):
        worker.reconcile_once()
        writes.append(deps.writer().status.call_count)
    assert writes == [0, 1, 1, 2]
