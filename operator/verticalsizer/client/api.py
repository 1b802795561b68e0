"""Sends plain JSON requests through the official Kubernetes client.

We do not use the client's typed models, because they cost three times as much CPU.
"""

import os
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any, NamedTuple, Self

import orjson
import urllib3
from kubernetes import client, config

from verticalsizer.kube.sizes import Json

_CONNECT_TIMEOUT, _TIMEOUT = 5, 30  # Seconds to wait for a connection, and for the response.
_WATCH_TIMEOUT = 25  # Seconds.
_PAGE_SIZE = 500
_READ_SIZE = 2**18  # Bytes.
# Retry once, in case the server has closed the connection or has answered with a Retry-After header.
_RETRY = urllib3.Retry(1, raise_on_status=False)
_JSON = "application/json"
_METADATA = f"{_JSON};g=meta.k8s.io;v=v1;as=PartialObjectMetadata"


class ApiError(Exception):
    """A request to the API server failed. `status` is the HTTP status code, or 0 if there was no response."""

    def __init__(self, status: int, message: str, causes: Collection[str] = ()) -> None:
        super().__init__(message)
        self.status, self.causes = status, causes

    @property
    def is_transient(self) -> bool:
        """Whether the server was busy or unreachable, so that the same request may succeed in a moment."""
        return self.status in (0, HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)


class Credentials(NamedTuple):
    """What another client, such as Kopf's, needs to connect to the same API server."""

    server: str
    ca_path: str | None
    insecure: bool
    authorization: str | None
    certificate_path: str | None
    private_key_path: str | None


def in_cluster() -> bool:
    """Whether we run in a pod and should use its service account. Setting KUBECONFIG overrides that."""
    return "KUBERNETES_SERVICE_HOST" in os.environ and "KUBECONFIG" not in os.environ


class Api:
    """A connection to the API server that sends and returns JSON, and raises `ApiError` when a request fails."""

    def __init__(self, configuration: client.Configuration, namespace: str = "default") -> None:
        # The namespace is the one that the kubeconfig context names.
        self._configuration, self.namespace = configuration, namespace
        self._client = client.ApiClient(configuration)

    @classmethod
    def connect(cls, kubeconfig: str | None = None, context: str | None = None) -> Self:
        """Connect with the pod's service account or with a kubeconfig. An explicit `kubeconfig` always wins."""
        configuration, namespace = client.Configuration(), "default"
        configuration.retries = _RETRY
        configuration.connection_pool_maxsize = 1024  # Each watch holds one. They are opened only as needed.
        path = kubeconfig or os.environ.get("KUBECONFIG", "~/.kube/config")
        try:
            if in_cluster() and not kubeconfig:
                config.load_incluster_config(configuration)  # type: ignore[no-untyped-call]
            else:
                config.load_kube_config(path, context, configuration)  # type: ignore[no-untyped-call]
                contexts, current = config.list_kube_config_contexts(path)  # type: ignore[no-untyped-call]
                chosen = next((each for each in contexts if each["name"] == context), current)
                namespace = chosen["context"].get("namespace", namespace)
        except Exception as error:  # The loader passes on whatever its YAML parser or a plugin raises.
            raise ApiError(0, f"no usable kubeconfig at {path} ({error}). Set KUBECONFIG, or run in a pod") from error
        return cls(configuration, namespace)

    def credentials(self) -> Credentials:
        """Return the current credentials. The token is fetched again on each call, because tokens expire."""
        c = self._configuration
        authorization = c.auth_settings().get("BearerToken", {}).get("value")
        return Credentials(c.host, c.ssl_ca_cert, not c.verify_ssl, authorization, c.cert_file, c.key_file)

    def call(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        query: Mapping[str, str | int] | None = None,
        content_type: str = "application/json",
        accept: str = _JSON,
        timeout: int = _TIMEOUT,
    ) -> Json:
        headers, deadline = {"Accept": accept, "Content-Type": content_type}, time.monotonic() + timeout
        with self._as_api_errors():
            return _read_answer(self._send(method, path, body, query, headers, timeout), deadline, f"{method} {path}")

    def pages(self, path: str, *, metadata_only: bool = False, **query: str) -> Iterator[Json]:
        """A `limit` in the query sets the size of the pages."""
        token, accept = "", f"{_METADATA}List" if metadata_only else _JSON
        while True:
            page = self.call("GET", path, query={"limit": _PAGE_SIZE, "continue": token, **query}, accept=accept)
            yield page
            if not (token := page["metadata"].get("continue", "")):
                return

    def items(self, path: str, *, metadata_only: bool = False, **query: str) -> Iterator[Json]:
        """List the objects at this path, fetching them one page at a time."""
        return (item for page in self.pages(path, metadata_only=metadata_only, **query) for item in page["items"] or ())

    def changes(self, path: str, since: int) -> Iterator[Json]:
        """Open a watch, and return the events that follow the resource version `since`.

        The server is asked to end the watch before our read would time out. A time-out therefore means that the
        connection has gone silent.
        """
        query = {"resourceVersion": since, "timeoutSeconds": _WATCH_TIMEOUT}
        flags = {"watch": "true", "allowWatchBookmarks": "true"}
        with self._as_api_errors():
            response = self._send("GET", path, None, {**query, **flags}, {"Accept": _JSON})
            if response.status >= 300:
                _read_answer(response, time.monotonic() + _TIMEOUT, f"GET {path}")
        return self._events(response)

    def _events(self, response: Any) -> Iterator[Json]:
        unfinished_line: list[bytes] = []
        with self._as_api_errors():
            for chunk in response.stream(None):
                *line_ends, rest = chunk.split(b"\n")
                for end in line_ends:
                    yield orjson.loads(b"".join([*unfinished_line, end]))
                    unfinished_line = []
                unfinished_line.append(rest)

    def _send(
        self,
        method: str,
        path: str,
        body: Json | None,
        query: Json | None,
        headers: dict[str, str],
        timeout: int = _TIMEOUT,
    ) -> Any:
        """Return urllib3's response. The body is plain JSON already, so the client need not walk through it."""
        _, url, headers, _, _ = self._client.param_serialize(
            method, path, query_params=list((query or {}).items()), header_params=headers, auth_settings=["BearerToken"]
        )
        timeouts = (min(timeout, _CONNECT_TIMEOUT), timeout)
        return self._client.call_api(method, url, headers, body, _request_timeout=timeouts).response

    @contextmanager
    def _as_api_errors(self) -> Iterator[None]:
        """Turn a connection failure into an `ApiError` with status 0."""
        try:
            yield
        except (urllib3.exceptions.HTTPError, client.ApiException) as error:
            cause = getattr(error, "reason", None) or error
            raise ApiError(0, f"cannot reach the API server at {self._configuration.host}: {cause}") from error


def _read_answer(response: Any, deadline: float, request_line: str) -> Json:
    """Return the JSON body of a response. Raise `ApiError` if the request failed or the body is not JSON."""
    chunks = []
    while chunk := response.read1(_READ_SIZE):
        chunks.append(chunk)
        if time.monotonic() > deadline:  # The socket's own time-out starts again with each piece that trickles in.
            response.close()
            raise urllib3.exceptions.TimeoutError("its answer took too long")
    status, is_json = response.status, "json" in response.headers.get("Content-Type", "")
    answer: dict[str, Any] = orjson.loads(b"".join(chunks)) if is_json else {}
    if status >= 300 or not is_json:
        causes = [cause.get("reason", "") for cause in answer.get("details", {}).get("causes", ())]
        raise ApiError(status, answer.get("message") or f"HTTP {status} for {request_line}", causes)
    return answer
