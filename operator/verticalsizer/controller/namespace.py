"""What the operator keeps of one namespace: only caches and back-off, so the process can be killed at any moment."""

import logging
import time
from collections import Counter
from typing import Any

from verticalsizer.cluster.api import ApiError
from verticalsizer.cluster.lease import DeposedError
from verticalsizer.controller.backoff import Backoff
from verticalsizer.controller.one_pass import Pass
from verticalsizer.controller.queue import WorkQueue
from verticalsizer.controller.services import Services
from verticalsizer.history.store import History
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizes import Side
from verticalsizer.report.status import internal_error
from verticalsizer.sizing.plan import Plan
from verticalsizer.telemetry.metrics import NEEDED, PASSES, RESERVED, SHORTFALL, Amounts

log = logging.getLogger(__name__)


class NamespaceLoop:
    def __init__(self, name: str, services: Services, passes: WorkQueue, refreshes: WorkQueue) -> None:
        self._name, self._services, self._passes, self._refreshes = name, services, passes, refreshes
        self._history = History(services.prometheus, name, services.step, services.interval)
        self._backoff = Backoff(services.interval)
        self._wants_pass = False
        self._round_began = self.passed_at = self.visited_at = float("-inf")
        self.is_at_rest = False

    def visit(self, *, with_pass: bool) -> None:
        """Reads the history's tail. A pass follows if that has news, or one is asked for."""
        self._wants_pass |= with_pass
        self.visited_at = time.monotonic()
        self._refreshes.request(self._name)

    def refresh_history(self) -> None:
        has_news = True
        try:
            has_news = self._history.refresh(time.time())
        finally:
            if has_news or self._wants_pass:
                self._wants_pass = False
                self._passes.request(self._name)

    @PASSES.time()
    def run_pass(self) -> None:
        self.is_at_rest, self.passed_at = False, time.monotonic()
        run = Pass(self._name, self._services, self._history, self._backoff)
        sizers = self._services.reader.sizers(self._name)
        new_round = self.passed_at - self._round_began >= 0.9 * self._services.interval
        self._round_began = self.passed_at if new_round else self._round_began
        try:
            made = run.run(sizers, new_round=new_round) if sizers else None
        except DeposedError:
            raise
        except ApiError as error:
            run.report_failure(sizers, Cause(Reason.CLUSTER_ERROR, f"Could not read the namespace: {error}"))
        except Exception as error:
            log.exception("%s: the pass failed", self._name)
            run.report_failure(sizers, internal_error("this namespace", error))
        else:
            if made and not self._history.failure:
                self._history.reload_later(each.group.workload for each in made.workloads if each.lacks_history)
                self._services.totals.set(self._name, _amounts(made))
                self.is_at_rest = made.is_at_rest(time.time())
        if run.lacks_history:
            self.visit(with_pass=True)
        for wait in run.applier.turn_in:
            self._passes.request(self._name, after=wait)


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
