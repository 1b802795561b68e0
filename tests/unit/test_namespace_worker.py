"""When a namespace is reconciled again."""

from http import HTTPStatus
from unittest.mock import MagicMock

from tests.support import manifests as m
from tests.support.world import World
from verticalsizer.client.api import ApiError
from verticalsizer.controller.namespace_worker import NamespaceWorker, Queues


def test_a_reconcile_that_fails_while_history_is_loading_does_not_queue_itself_again():
    world = World(m.deployment("web", m.container("app", "1", "1Gi")), m.sizer())
    deps, queues = MagicMock(interval=60, step=300), Queues(MagicMock(), MagicMock(), MagicMock())
    deps.reader.sizers.return_value = world.sizers()
    deps.reader.snapshot.side_effect = [world.snapshot(), ApiError(HTTPStatus.FORBIDDEN, "forbidden")]
    worker = NamespaceWorker("shop", deps, queues)
    for _ in range(2):
        worker.reconcile_once()
        assert [queue.request.call_count for queue in queues] == [0, 1, 0]
