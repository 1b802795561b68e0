"""Sends plain JSON requests through the official Kubernetes client.

We do not use the client's typed models, because they cost three times as much CPU.
"""

import json
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any, NamedTuple, Self

import urllib3
from kubernetes import client, config

from verticalsizer.kube.sizes import Json

_CONNECT_TIMEOUT, _TIMEOUT = 5, 30  # Seconds to wait for a connection, and for the response.
_WATCH_TIMEOUT = 25  # Seconds.
_PAGE_SIZE = 500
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
        # This is called between pieces of work, so that more urgent threads can run first.
        self.pause: Callable[[], None] = lambda: None

    @classmethod
    def connect(cls, kubeconfig: str | None = None, context: str | None = None) -> Self:
        """Connect with the pod's service account or with a kubeconfig. An explicit `kubeconfig` always wins."""
        configuration, namespace = client.Configuration(), "default"
        configuration.retries = _RETRY
        configuration.connection_pool_maxsize = 32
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
        with self._as_api_errors():
            response = self._send(method, path, body, query, {"Accept": accept, "Content-Type": content_type}, timeout)
            content = response.read()
            self.pause()
            return _parse_response(response.status, response.headers, content, f"{method} {path}")

    def items(self, path: str, *, metadata_only: bool = False, **query: str) -> Iterator[Json]:
        """List the objects at this path, fetching them one page at a time."""
        token, accept = "", f"{_METADATA}List" if metadata_only else _JSON
        while True:
            page = self.call("GET", path, query={"limit": _PAGE_SIZE, "continue": token, **query}, accept=accept)
            for item in page["items"] or ():
                yield item
                self.pause()
            if not (token := page["metadata"].get("continue", "")):
                return

    def changes(self, path: str, since: str, *, metadata_only: bool) -> Iterator[Json]:
        """Yield the watch events that follow the resource version `since`.

        The server is asked to end the watch before our read would time out. A time-out therefore means that the
        connection has gone silent.
        """
        query = {
            "watch": "true",
            "resourceVersion": since,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": _WATCH_TIMEOUT,
        }
        with self._as_api_errors():
            response = self._send("GET", path, None, query, {"Accept": _METADATA if metadata_only else _JSON})
            if response.status >= 300:
                _parse_response(response.status, response.headers, response.read(), f"GET {path}")
            rest = b""
            for chunk in response.response.stream(None):
                *lines, rest = (rest + chunk).split(b"\n")
                self.pause()
                yield from map(json.loads, lines)

    def _send(
        self,
        method: str,
        path: str,
        body: Json | None,
        query: Json | None,
        headers: dict[str, str],
        timeout: int = _TIMEOUT,
    ) -> Any:
        self.pause()
        request = self._client.param_serialize(
            method,
            path,
            query_params=list((query or {}).items()),
            header_params=headers,
            body=body,
            auth_settings=["BearerToken"],
        )
        return self._client.call_api(*request, _request_timeout=(min(timeout, _CONNECT_TIMEOUT), timeout))

    @contextmanager
    def _as_api_errors(self) -> Iterator[None]:
        """Turn a connection failure into an `ApiError` with status 0."""
        try:
            yield
        except (urllib3.exceptions.HTTPError, client.ApiException) as error:
            cause = getattr(error, "reason", None) or error
            raise ApiError(0, f"cannot reach the API server at {self._configuration.host}: {cause}") from error


def _parse_response(status: int, headers: Mapping[str, str], content: bytes, request_line: str) -> Json:
    """Return the JSON body of a response. Raise `ApiError` if the request failed or the body is not JSON."""
    is_json = "json" in headers.get("Content-Type", "")
    answer: dict[str, Any] = json.loads(content) if is_json else {}
    if status >= 300 or not is_json:
        causes = [cause.get("reason", "") for cause in answer.get("details", {}).get("causes", ())]
        raise ApiError(status, answer.get("message") or f"HTTP {status} for {request_line}", causes)
    return answer
