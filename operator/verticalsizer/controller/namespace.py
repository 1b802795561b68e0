"""What the operator keeps of one namespace: only caches and back-off, so the process can be killed at any moment."""

import logging
import threading
import time
from collections import Counter
from typing import Any, NamedTuple

from verticalsizer.cluster.api import ApiError
from verticalsizer.cluster.lease import DeposedError
from verticalsizer.controller.apply import BUSY_RETRY
from verticalsizer.controller.backoff import Backoff
from verticalsizer.controller.one_pass import Pass
from verticalsizer.controller.queue import WorkQueue
from verticalsizer.controller.services import Services
from verticalsizer.history.pool import Pool
from verticalsizer.history.store import History
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizes import Side
from verticalsizer.report.status import internal_error
from verticalsizer.sizing.plan import Plan
from verticalsizer.telemetry.metrics import NEEDED, PASSES, RESERVED, SHORTFALL, Amounts

log = logging.getLogger(__name__)


class Queues(NamedTuple):
    passes: WorkQueue
    loads: WorkQueue  # whole windows, which are slow
    tails: WorkQueue


class NamespaceLoop:
    def __init__(self, name: str, services: Services, queues: Queues) -> None:
        self._name, self._services, self._queues = name, services, queues
        self.history, self._reading = (
            History(services.prometheus, name, services.step, services.interval),
            threading.Lock(),
        )
        self._backoff = Backoff(services.interval)
        self._wants_pass = self._lacks_history = self._has_waited = False
        self._round_began = self.passed_at = self.read_at = float("-inf")
        self._pool: Pool | None = None
        self.is_at_rest = False

    def visit(self, *, with_pass: bool, after: float = 0, pool: Pool | None = None) -> None:
        """Reads the history's tail. A pass follows if that has news, or one is asked for."""
        self._wants_pass |= with_pass
        self._pool = pool
        (self._queues.loads if self._lacks_history else self._queues.tails).request(self._name, after=after)

    def refresh_history(self) -> None:
        if not self._reading.acquire(blocking=False):
            self.visit(with_pass=False, after=1)
            return
        has_news, is_awaited, self.read_at = True, self._lacks_history, time.monotonic()
        pool, self._pool = self._pool, None
        try:
            has_news = self.history.refresh(time.time(), for_a_pass=self._wants_pass, pool=pool)
        finally:
            self._reading.release()
            self._has_waited |= is_awaited  # a pass waits once, or a stream of new workloads would stop them all
            if has_news or self._wants_pass:
                self._wants_pass = False
                self._queues.passes.request(self._name)

    @PASSES.time()
    def run_pass(self) -> None:
        self.is_at_rest, self.passed_at = False, time.monotonic()
        has_waited, self._has_waited = self._has_waited, False
        run = Pass(self._name, self._services, self.history, self._backoff)
        sizers = self._services.reader.sizers(self._name)
        new_round = self.passed_at - self._round_began >= 0.9 * self._services.interval
        self._round_began = self.passed_at if new_round else self._round_began
        try:
            made = run.run(sizers, new_round=new_round, may_wait=not has_waited) if sizers else None
        except DeposedError:
            raise
        except ApiError as error:
            run.applier.again_in += [BUSY_RETRY] if error.is_passing else []
            run.report_failure(sizers, Cause(Reason.CLUSTER_ERROR, f"Could not read the namespace: {error}"))
        except Exception as error:
            log.exception("%s: the pass failed", self._name)
            run.report_failure(sizers, internal_error("this namespace", error))
        else:
            if made and not self.history.failure:
                self.history.reload_later(each.group.workload for each in made.workloads if each.lacks_history)
                self._services.totals.set(self._name, _amounts(made))
                self.is_at_rest = made.is_at_rest(time.time()) and not run.is_unreported
        self._lacks_history = run.lacks_history
        if run.lacks_history:
            self.visit(with_pass=True)
        for wait in run.applier.again_in:
            self._queues.passes.request(self._name, after=wait)


def _amounts(made: Plan) -> Amounts:
    amounts: Counter[Any] = Counter()
    for workload in made.workloads:
        for pod in workload.group.pods:
            for slot, need in workload.by_node.get(pod.node or "", workload.target).goal.need.items():
                if slot.side is Side.REQUEST:
                    amounts.update({(NEEDED, slot.resource): need, (RESERVED, slot.resource): pod.sizes.get(slot, 0)})
    for quota, _, _, wanted in made.quotas:
        amounts[SHORTFALL, quota.dimension.resource] += max(wanted - quota.hard, 0)
    return amounts
