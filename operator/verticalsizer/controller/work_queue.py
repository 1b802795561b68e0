"""The one queue for all of the operator's work. It merges repeated requests, and retries failures with back-off."""

import heapq
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

log = logging.getLogger(__name__)
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.25, 30  # Seconds.


@dataclass(eq=False)
class Job:
    """One kind of work. It has its own threads, so that a slow query to Prometheus cannot hold up a rescue."""

    run: Callable[[str], bool]  # It gets a key, such as a namespace, and returns False if it must be tried again.
    workers: int = 1
    rest: float = 0  # Seconds between two runs for one key, so that a burst of changes costs few runs.


@dataclass
class _Backlog:
    changed: threading.Condition
    # When each requested key is due. An urgent one has a negative time, which puts it first, in the order asked.
    due: dict[str, float] = field(default_factory=dict)
    heap: list[tuple[float, str]] = field(default_factory=list)  # It may hold entries that `due` has replaced.
    running: dict[str, float] = field(default_factory=dict)  # When each run in progress began.
    resting_until: dict[str, float] = field(default_factory=dict)
    failures: dict[str, int] = field(default_factory=dict)


class WorkQueue:
    """No job runs twice at once for one key. A request that arrives during a run causes one more run."""

    def __init__(self, *jobs: Job) -> None:
        self._lock, self._is_stopping = threading.RLock(), False
        self._backlogs = {job: _Backlog(threading.Condition(self._lock)) for job in jobs}

    def start(self) -> None:
        # These are daemon threads, so that a query in flight cannot delay the process's exit.
        for job in self._backlogs:
            for _ in range(job.workers):
                threading.Thread(target=self._serve, args=(job,), daemon=True).start()

    def request(self, job: Job, key: str = "", *, urgent: bool = False, after: float | None = None) -> None:
        """Run the job `after` that many seconds, or else once it has rested. An urgent run goes before all others."""
        with self._lock:
            backlog, now = self._backlogs[job], time.monotonic()
            if urgent:
                due = -1 / now
            elif after is not None:
                due = now + after
            else:
                due = now + job.rest if key in backlog.running else max(now, backlog.resting_until.get(key, 0))
            if due < backlog.due.get(key, float("inf")):
                backlog.due[key] = due
                self._push(backlog, key)

    def is_urgent(self, job: Job, key: str) -> bool:
        """Whether an urgent request for this key is waiting."""
        with self._lock:
            return self._backlogs[job].due.get(key, 0) < 0

    def longest_running(self, job: Job) -> float:
        """Return for how many seconds the job's oldest run in progress has been going, or 0."""
        with self._lock:
            now = time.monotonic()
            return now - min(self._backlogs[job].running.values(), default=now)

    def stop(self, awaited: Job, grace: float) -> None:
        """Start no more work, and wait up to `grace` seconds for the runs of one job to finish."""
        with self._lock:
            self._is_stopping = True
            backlog = self._backlogs[awaited]
            backlog.changed.wait_for(lambda: not backlog.running, grace)

    def _serve(self, job: Job) -> None:
        backlog = self._backlogs[job]
        while (key := self._take(backlog)) is not None:
            try:
                is_done = job.run(key)
            except Exception:
                log.exception("%s: the work failed", key)
                is_done = False
            with self._lock:
                self._finish(job, key, is_done=is_done)

    def _take(self, backlog: _Backlog) -> str | None:
        """Block until a key is due, and return it. Return None once the queue is stopping."""
        with self._lock:
            while not self._is_stopping:
                now = time.monotonic()
                if not backlog.heap or backlog.heap[0][0] > now:
                    backlog.changed.wait(backlog.heap[0][0] - now if backlog.heap else None)
                    continue
                due, key = heapq.heappop(backlog.heap)
                if backlog.due.get(key) == due and key not in backlog.running:
                    del backlog.due[key]
                    backlog.running[key] = now
                    return key
            return None

    def _finish(self, job: Job, key: str, *, is_done: bool) -> None:
        backlog, now = self._backlogs[job], time.monotonic()
        del backlog.running[key]
        backlog.resting_until = {each: until for each, until in backlog.resting_until.items() if until > now}
        backlog.resting_until[key] = now + job.rest
        failures = backlog.failures.pop(key, 0)
        if not is_done:
            backlog.failures[key] = failures + 1
            self.request(job, key, after=min(_FIRST_BACKOFF * 2 ** min(failures, 10), _LONGEST_BACKOFF))
        self._push(backlog, key)

    def _push(self, backlog: _Backlog, key: str) -> None:
        if key in backlog.due and key not in backlog.running:
            heapq.heappush(backlog.heap, (backlog.due[key], key))
        backlog.changed.notify_all()
