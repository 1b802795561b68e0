"""Sends queries through prometheus-api-client, and turns each kind of failure into a `HistoryError` with a reason."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import numpy as np
import requests
from numpy.typing import NDArray
from prometheus_api_client.prometheus_connect import PrometheusConnect
from urllib3.exceptions import ReadTimeoutError
from urllib3.util import Retry, Timeout

from verticalsizer.prometheus.credentials import Credentials
from verticalsizer.prometheus.deadline import DeadlineAdapter
from verticalsizer.prometheus.failures import Breaker, HistoryError, TimedOutError, TooLargeError
from verticalsizer.prometheus.parsing import parse_answer
from verticalsizer.prometheus.settings import PrometheusSettings
from verticalsizer.reasons import Cause, Reason
from verticalsizer.telemetry.metrics import QUERIES

INSTANT = 0  # Pass this as the step to query a single moment instead of a range.
_MAX_QUOTE_LENGTH = 200
_MAX_UNPACED_POINTS = 2000
_OVER_A_LIMIT = re.compile(r"too (many|much|large|long|big)|exceed|more than|limit", re.IGNORECASE)


class Series(NamedTuple):
    """One series of a query's result, without any samples that are negative or not finite."""

    labels: Mapping[str, str]
    times: NDArray[np.int64]
    values: NDArray[np.float64]


class Prometheus:
    """A client for one Prometheus server. It limits its own load on the server, and backs off if that struggles."""

    def __init__(
        self,
        settings: PrometheusSettings,
        interval: float,
        points_per_second: int | None = None,
        *,
        always_names_pods: bool = False,
        on_samples: Callable[[int], None] = lambda _: None,
    ) -> None:
        """`interval` is the unit of the back-off, and `points_per_second` limits the rate of large queries.

        `always_names_pods` keeps the pod matcher even in a query for most of the pods that the caller knows of, since
        it may not know them all. `on_samples` is told the size of each answer to a range query.
        """
        self.always_names_pods, self._on_samples = always_names_pods, on_samples
        self._points_per_second, self._busy_until, self._lock = points_per_second, 0.0, threading.Lock()
        self.settings, parts = settings, urlsplit(settings.url)
        host = parts.netloc.rpartition("@")[2]
        self._name, self._credentials, self._breaker = f"Prometheus at {host}", Credentials(settings), Breaker(interval)

        session = requests.Session()
        # Read the proxy settings once. Otherwise `requests` would search the environment for every query.
        session.proxies, session.trust_env = requests.utils.get_environ_proxies(settings.url), False
        session.hooks["response"].append(self._check_response)
        session.auth, session.verify = self._credentials, str(settings.ca_file) if settings.ca_file else True
        if settings.certificate_file:
            session.cert = (str(settings.certificate_file), str(settings.key_file or settings.certificate_file))
        self._client = PrometheusConnect(
            parts._replace(netloc=host).geturl().rstrip("/"),
            headers={"Accept-Encoding": "identity", **settings.headers},  # Gzip doubles the server's CPU use.
            session=session,
            timeout=Timeout(total=settings.timeout),  # type: ignore[arg-type]
        )
        # This replaces the adapter that PrometheusConnect has mounted. It does not retry, because the next refresh
        # tries again, and retrying at once would add to the load on a struggling server.
        session.adapters.clear()
        session.mount(f"{parts.scheme}://", DeadlineAdapter(max_retries=Retry(total=0, read=False)))

    def over_range(self, query: str, start: int, end: int, step: int) -> list[Series]:
        """Run a range query, or an instant query at `end` if the step is `INSTANT`."""
        if step == INSTANT:  # A server may shift a range of a single point, or hide that point for being too recent.
            return self.at_instant(query, end)
        with self._as_history_errors():
            first, last = (datetime.fromtimestamp(each, UTC) for each in (start, end))
            rows = self._client.custom_query_range(query, first, last, str(step), {"timeout": self.settings.timeout})
        self._on_samples(points := sum(len(row["values"]) for row in rows))
        self._pace(points)
        return list(map(_series, rows))

    def at_instant(self, query: str, at: int) -> list[Series]:
        with self._as_history_errors():
            rows = self._client.custom_query(query, {"timeout": self.settings.timeout, "time": at})
        return list(map(_series, rows))

    def _pace(self, points: int) -> None:
        """Sleep for as long as it takes to stay within `points_per_second`.

        This spreads out the large queries of a cold start. A query for only the newest samples is too small to wait.
        """
        if self._points_per_second and points > _MAX_UNPACED_POINTS:
            with self._lock:
                self._busy_until = max(self._busy_until, time.monotonic() - 1) + points / self._points_per_second
                wait = self._busy_until - time.monotonic()
            time.sleep(max(wait, 0))

    def _check_response(self, response: requests.Response, **_: object) -> None:
        """Check and parse each response, as a `requests` hook.

        It has to be done here, because prometheus-api-client drops the status code and any warnings.
        """
        if response.is_redirect:  # Redirects are not followed, because our headers would be sent along.
            raise requests.TooManyRedirects
        if response.status_code != HTTPStatus.OK:
            raise self._error_for(response)

        answer = parse_answer(response.content)
        response.json = lambda **_: answer  # type: ignore[method-assign]
        warnings = [w for w in answer.get("warnings") or () if not str(w).startswith("PromQL ")]
        if warnings or answer.get("isPartial"):
            detail = self._quoted(str(warnings[0])) if warnings else "some of its storage did not answer"
            raise HistoryError(Reason.PARTIAL_RESPONSE, f"{self._name} gave a partial answer: {detail}")

    def _error_for(self, response: requests.Response) -> HistoryError:
        """Return the error to raise for a response that is not 200 OK, and back off if the server is overloaded."""
        status = response.status_code
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            problem = f"{self._name} refused our credentials (HTTP {status})"
            return HistoryError(Reason.PROMETHEUS_UNAUTHORIZED, problem, "Check them.")
        answer = response.json() if "json" in response.headers.get("Content-Type", "") else {}
        if answer.get("errorType") == "timeout" or status == HTTPStatus.GATEWAY_TIMEOUT:
            raise requests.Timeout
        if status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
            cause = Cause(Reason.PROMETHEUS_OVERLOADED, f"{self._name} is overloaded (HTTP {status}), and gets a rest.")
            retry_after = response.headers.get("Retry-After", "")
            self._breaker.open(cause, float(retry_after) if retry_after.isdecimal() else 0)
            return HistoryError(*cause)
        detail = str(answer.get("error", ""))
        message = f"{self._name} answered HTTP {status}: {self._quoted(detail) or 'check --prometheus-url'}"
        is_too_large = status == HTTPStatus.REQUEST_URI_TOO_LONG or _OVER_A_LIMIT.search(detail or response.text[:1000])
        return (TooLargeError if is_too_large else HistoryError)(Reason.PROMETHEUS_QUERY_FAILED, message)

    def _quoted(self, text: str) -> str:
        """Make text from the server safe to put in a message, by removing credentials and shortening it."""
        return self._credentials.redacted(text)[:_MAX_QUOTE_LENGTH]

    @contextmanager
    def _as_history_errors(self) -> Iterator[None]:
        """Wrap one query: apply the circuit breaker, record the duration, and turn failures into `HistoryError`.

        The original exception is not chained, because its text can contain a request header.
        """
        self._breaker.check()
        began, result = time.monotonic(), "failed"
        try:
            yield
            result = "ok"
        except (ValueError, KeyError, TypeError, AttributeError, requests.TooManyRedirects):
            raise HistoryError(
                Reason.PROMETHEUS_BAD_RESPONSE,
                f"{self._name} answered with something other than query results, such as a redirect or a login page",
                "Check --prometheus-url.",
            ) from None
        except OSError as error:  # The exceptions of `requests` are OSErrors too.
            # `requests` reports a time-out in the body as a connection error.
            is_late = isinstance(error, requests.Timeout) or isinstance(error.__context__, ReadTimeoutError)
            what = "cannot be reached"
            if is_late:
                what = f"did not answer within {self.settings.timeout}s"
            elif isinstance(error, requests.exceptions.SSLError):
                what = "failed the TLS handshake or certificate check"
            cause = Cause(
                Reason.PROMETHEUS_UNREACHABLE, f"{self._name} {what}", "Check the server and --prometheus-url."
            )
            if is_late:
                self._breaker.timed_out(cause)
                raise TimedOutError(*cause) from None
            raise HistoryError(*cause) from None
        finally:
            QUERIES.labels(result).observe(time.monotonic() - began)
        self._breaker.succeeded()


def _series(row: Any) -> Series:
    times, values = row["values"].T
    usable = np.isfinite(values) & (values >= 0)
    return Series(row.get("metric", {}), times[usable].astype(np.int64), values[usable])
