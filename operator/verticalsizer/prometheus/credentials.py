"""Adds credentials to each request to Prometheus.

The files that hold them are read again for every request, because Kubernetes rotates the secrets that it mounts.
"""

import base64
from pathlib import Path
from urllib.parse import unquote, urlsplit

from requests import PreparedRequest
from requests.auth import AuthBase

from verticalsizer.prometheus.failures import HistoryError
from verticalsizer.prometheus.settings import PrometheusSettings
from verticalsizer.reasons import Reason


class Credentials(AuthBase):
    def __init__(self, settings: PrometheusSettings) -> None:
        self._settings, self._url = settings, urlsplit(settings.url)

    def __call__(self, request: PreparedRequest) -> PreparedRequest:
        if authorization := self._authorization():
            request.headers["Authorization"] = authorization
        return request

    def redacted(self, text: str) -> str:
        """Return the text with every credential and configured header value masked.

        Tenants can read our messages, and an error from a gateway may repeat what was sent to it.
        """
        values = [self._authorization(), *self._settings.headers.values()]
        secrets = [*values, *(value.rpartition(" ")[2] for value in values), self._password()]
        for secret in filter(None, secrets):
            text = text.replace(secret, "***")
        return text

    def _authorization(self) -> str:
        if self._settings.token_file:
            return f"Bearer {_read(self._settings.token_file)}"
        if username := self._settings.username or unquote(self._url.username or ""):
            return f"Basic {base64.b64encode(f'{username}:{self._password()}'.encode()).decode()}"
        return ""

    def _password(self) -> str:
        path = self._settings.password_file
        return _read(path) if path else unquote(self._url.password or "")


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        message = f"The operator cannot read its credentials for Prometheus from {path}."
        raise HistoryError(Reason.PROMETHEUS_UNAUTHORIZED, message) from error
