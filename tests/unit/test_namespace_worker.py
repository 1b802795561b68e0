"""When a namespace is reconciled again."""

from http import HTTPStatus
from unittest.mock import MagicMock

from tests.support import manifests as m
from tests.support.world import World
from verticalsizer.client.api import ApiError
from verticalsizer.controller.namespace_worker import Jobs, NamespaceWorker


def test_a_reconcile_that_fails_while_history_is_loading_does_not_queue_itself_again():
    world = World(m.deployment("web", m.container("app", "1", "1Gi")), m.sizer())
    deps, queue, jobs = MagicMock(interval=60, step=300), MagicMock(), Jobs("reconcile", "load", "read")
    deps.cache.sizers.return_value = world.sizers()
    deps.cache.snapshot.return_value = deps.reader.with_unwatched.return_value = world.snapshot()
    deps.cache.check.side_effect = [None, ApiError(HTTPStatus.FORBIDDEN, "forbidden")]
    worker = NamespaceWorker("shop", deps, queue, jobs)
    for _ in range(2):
        assert worker.reconcile_once()
        assert [call.args for call in queue.request.call_args_list] == [("load", "shop")]
