"""Queries through prometheus-api-client, with each way of failing turned into a reason."""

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
from urllib3.util import Retry

from verticalsizer.prometheus.credentials import Credentials
from verticalsizer.prometheus.failures import Breaker, HistoryError, TimedOutError, TooLargeError
from verticalsizer.prometheus.parsing import parse_answer
from verticalsizer.prometheus.settings import PrometheusSettings
from verticalsizer.reasons import Cause, Reason
from verticalsizer.telemetry.metrics import QUERIES

INSTANT = 0  # the step of a range that is one moment
_LONGEST_QUOTE = 200
_TAIL_POINTS = 2000
_OVER_A_LIMIT = re.compile(r"too (many|much|large|long|big)|exceed|more than|limit", re.IGNORECASE)


class Series(NamedTuple):
    labels: Mapping[str, str]
    times: NDArray[np.int64]
    values: NDArray[np.float64]


class Prometheus:
    def __init__(
        self,
        settings: PrometheusSettings,
        interval: float,
        points_per_second: int | None = None,
        pause: Callable[[], None] = lambda: None,
    ) -> None:
        """`pause` is called between pieces of work, to let others go first."""
        self._pause = pause
        self._points_per_second, self._busy_until, self._lock = points_per_second, 0.0, threading.Lock()
        self.settings, parts = settings, urlsplit(settings.url)
        host = parts.netloc.rpartition("@")[2]
        self._name, self._credentials, self._breaker = f"Prometheus at {host}", Credentials(settings), Breaker(interval)
        session = requests.Session()
        # Read once, as `requests` would search the environment for every query.
        session.proxies, session.trust_env = requests.utils.get_environ_proxies(settings.url), False
        session.hooks["response"].append(self._check)
        session.auth, session.verify = self._credentials, str(settings.ca_file) if settings.ca_file else True
        if settings.certificate_file:
            session.cert = (str(settings.certificate_file), str(settings.key_file or settings.certificate_file))
        self._client = PrometheusConnect(
            parts._replace(netloc=host).geturl().rstrip("/"),
            headers={"Accept-Encoding": "identity", **settings.headers},  # gzip doubles the server's CPU
            retry=Retry(total=0, read=False),  # the next pass retries; at once would pile onto a struggling server
            session=session,
            timeout=settings.timeout,
        )

    def over_range(self, query: str, start: int, end: int, step: int) -> list[Series]:
        if step == INSTANT:  # a server may move a range of one point, or hide it for being too recent
            return self.at_instant(query, end)
        with self._explained():
            first, last = (datetime.fromtimestamp(each, UTC) for each in (start, end))
            rows = self._client.custom_query_range(query, first, last, str(step), {"timeout": self.settings.timeout})
        self._pace(sum(len(row["values"]) for row in rows))
        return list(map(_series, rows))

    def at_instant(self, query: str, at: int) -> list[Series]:
        with self._explained():
            rows = self._client.custom_query(query, {"timeout": self.settings.timeout, "time": at})
        return list(map(_series, rows))

    def _pace(self, points: int) -> None:
        """Spreads a cold start's queries. A tail is too small to wait."""
        if self._points_per_second and points > _TAIL_POINTS:
            with self._lock:
                self._busy_until = max(self._busy_until, time.monotonic() - 1) + points / self._points_per_second
                wait = self._busy_until - time.monotonic()
            time.sleep(max(wait, 0))

    def _check(self, response: requests.Response, **_: object) -> None:
        """The client drops the status code and any warnings, so they are read here."""
        if response.is_redirect:  # not followed, as our headers would go along
            raise requests.TooManyRedirects
        if response.status_code != HTTPStatus.OK:
            raise self._refusal(response)
        answer = parse_answer(response.content, self._pause)
        response.json = lambda **_: answer  # type: ignore[method-assign]
        warnings = [w for w in answer.get("warnings") or () if not str(w).startswith("PromQL ")]
        if warnings or answer.get("isPartial"):
            detail = self._quoted(str(warnings[0])) if warnings else "some of its storage did not answer"
            raise HistoryError(Reason.PARTIAL_RESPONSE, f"{self._name} gave a partial answer: {detail}")

    def _refusal(self, response: requests.Response) -> HistoryError:
        status = response.status_code
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            problem = f"{self._name} refused our credentials (HTTP {status})"
            return HistoryError(Reason.PROMETHEUS_UNAUTHORIZED, problem, "Check them.")
        answer = response.json() if "json" in response.headers.get("Content-Type", "") else {}
        if answer.get("errorType") == "timeout" or status == HTTPStatus.GATEWAY_TIMEOUT:
            raise requests.Timeout
        if status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
            cause = Cause(Reason.PROMETHEUS_OVERLOADED, f"{self._name} is overloaded (HTTP {status}), and gets a rest.")
            asked_for = response.headers.get("Retry-After", "")
            self._breaker.open(cause, float(asked_for) if asked_for.isdecimal() else 0)
            return HistoryError(*cause)
        detail = str(answer.get("error", ""))
        message = f"{self._name} answered HTTP {status}: {self._quoted(detail) or 'check --prometheus-url'}"
        is_too_large = status == HTTPStatus.REQUEST_URI_TOO_LONG or _OVER_A_LIMIT.search(detail or response.text[:1000])
        return (TooLargeError if is_too_large else HistoryError)(Reason.PROMETHEUS_QUERY_FAILED, message)

    def _quoted(self, text: str) -> str:
        return self._credentials.redacted(text)[:_LONGEST_QUOTE]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """No cause is chained, since the text of one can hold a header."""
        self._breaker.check()
        self._pause()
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
        except OSError as error:  # which those of `requests` are too
            what = "cannot be reached"
            if isinstance(error, requests.Timeout):
                what = f"did not answer within {self.settings.timeout}s"
            elif isinstance(error, requests.exceptions.SSLError):
                what = "failed the TLS handshake or certificate check"
            cause = Cause(
                Reason.PROMETHEUS_UNREACHABLE, f"{self._name} {what}", "Check the server and --prometheus-url."
            )
            if isinstance(error, requests.Timeout):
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
