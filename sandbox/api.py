"""A small JSON client for the API server."""

from collections.abc import Mapping
from typing import Any

import requests
from requests.adapters import HTTPAdapter

from sandbox.credentials import Credentials
from sandbox.network import direct_session

Json = dict[str, Any]


class ApiError(RuntimeError):
    def __init__(self, response: requests.Response) -> None:
        is_status = response.headers.get("Content-Type") == "application/json"
        message = response.json().get("message") if is_status else response.text
        super().__init__(f"{response.request.method} {response.request.path_url}: {response.status_code} {message}")
        self.status = response.status_code


class Api:
    """A client that acts as the cluster's administrator. It is safe to share between threads."""

    def __init__(self, url: str, credentials: Credentials) -> None:
        self.url = url
        self.session = direct_session()
        self.session.verify = str(credentials.authority)
        self.session.cert = (str(credentials.admin.certificate), str(credentials.admin.key))
        self.session.mount("https://", HTTPAdapter(pool_maxsize=64))

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        content_type: str = "application/json",
        params: Mapping[str, Any] | None = None,
    ) -> requests.Response:
        """Return the response, whatever its status."""
        headers = {"Content-Type": content_type}
        return self.session.request(method, self.url + path, json=body, headers=headers, params=params, timeout=60)

    def get(self, path: str) -> Json:
        return _parse(self.request("GET", path))

    def create(self, path: str, body: Json) -> Json:
        return _parse(self.request("POST", path, body))

    def patch(self, path: str, merge_patch: Json) -> Json:
        return _parse(self.request("PATCH", path, merge_patch, "application/merge-patch+json"))

    def delete(self, path: str, options: Json | None = None) -> Json:
        return _parse(self.request("DELETE", path, options))

    def metric(self, prefix: str) -> float:
        """Return the sum of the API server's own series that begin with this text."""
        lines = self.request("GET", "/metrics").text.splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(prefix))


def _parse(response: requests.Response) -> Json:
    if not response.ok:
        raise ApiError(response)
    return dict(response.json())
