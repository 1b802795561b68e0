"""Queries through prometheus-api-client, with each way of failing turned into a reason."""

from collections.abc import Iterator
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

from verticalsizer.model.reasons import Cause, Reason

_LONGEST_QUOTE = 200


class HistoryError(Exception):
    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.cause = Cause(reason, message)


class Series(NamedTuple):
    pod: str
    container: str
    times: NDArray[np.int64]
    values: NDArray[np.float64]


class Prometheus:
    def __init__(self, url: str, timeout: int) -> None:
        # Tenants read our messages, so these name the host alone and never a password in the URL.
        self._name = f"Prometheus at {urlsplit(url).netloc.rpartition('@')[2]}"
        self._timeout = timeout
        session = requests.Session()
        session.hooks["response"].append(self._check)
        self._client = PrometheusConnect(
            url.rstrip("/"),
            headers={"Accept-Encoding": "identity"},  # gzip doubles the server's CPU for a range query
            retry=Retry(total=0, read=False),  # the next pass retries; at once would pile onto a struggling server
            session=session,
            timeout=timeout,
        )

    def over_range(self, query: str, start: int, end: int, step: int) -> list[Series]:
        with self._explained():
            first, last = (datetime.fromtimestamp(time, UTC) for time in (start, end))
            rows = self._client.custom_query_range(query, first, last, str(step), {"timeout": self._timeout})
            return [_series(row["metric"], row["values"]) for row in rows]

    def at_instant(self, query: str) -> list[Series]:
        with self._explained():
            rows = self._client.custom_query(query, {"timeout": self._timeout})
            return [_series(row["metric"], [row["value"]]) for row in rows]

    def _check(self, response: requests.Response, **_: object) -> None:
        """The client drops the status code and any warnings, so they are read here."""
        status = response.status_code
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise HistoryError(
                Reason.PROMETHEUS_UNAUTHORIZED, f"{self._name} refused our credentials (HTTP {status}). Check them."
            )
        if response.is_redirect:
            return
        if status != HTTPStatus.OK:
            is_json = "json" in response.headers.get("Content-Type", "")
            detail = str(response.json().get("error", "")) if is_json else "check --prometheus-url"
            raise HistoryError(
                Reason.PROMETHEUS_QUERY_FAILED, f"{self._name} answered HTTP {status}: {detail[:_LONGEST_QUOTE]}"
            )
        if b'"warnings"' in response.content and (warnings := response.json().get("warnings")):
            raise HistoryError(
                Reason.PARTIAL_RESPONSE, f"{self._name} gave a partial answer: {str(warnings[0])[:_LONGEST_QUOTE]}"
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, KeyError, TypeError, AttributeError, requests.TooManyRedirects) as error:
            raise HistoryError(
                Reason.PROMETHEUS_BAD_RESPONSE,
                f"{self._name} answered with something other than query results, such as a login page. "
                "Check --prometheus-url.",
            ) from error
        except requests.RequestException as error:
            what = "cannot be reached"
            if isinstance(error, requests.Timeout):
                what = f"did not answer within {self._timeout}s"
            elif isinstance(error, requests.exceptions.SSLError):
                what = "failed the TLS handshake or certificate check"
            raise HistoryError(
                Reason.PROMETHEUS_UNREACHABLE, f"{self._name} {what}. Check the server and --prometheus-url."
            ) from error


def _series(labels: dict[str, str], points: list[Any]) -> Series:
    times, values = np.array([point[0] for point in points]), np.array([float(point[1]) for point in points])
    usable = np.isfinite(values) & (values >= 0)
    return Series(labels.get("pod", ""), labels.get("container", ""), times[usable].astype(np.int64), values[usable])
