"""Lists one collection of objects and then follows its changes. After any gap it lists the collection again.

Kopf's watches cannot feed a cache, because they never report what was deleted while they were disconnected.
"""

import logging
import threading
import time
from http import HTTPStatus
from typing import Protocol

from verticalsizer.client.api import Api, ApiError
from verticalsizer.client.api_resources import ApiResource, missing_crd_message
from verticalsizer.kube.sizes import Json

log = logging.getLogger(__name__)
# Seconds between attempts. The first is doubled after each failure.
_FIRST_RETRY, _LONGEST_RETRY, _RETRY_FORBIDDEN = 0.5, 4, 60
_GRACE = 5  # Seconds for which the objects are still trusted after the watch has broken.


class Store(Protocol):
    def note(self, resource: ApiResource, body: Json, *, deleted: bool = False, is_listed: bool = False) -> None: ...

    def keep_only(self, resource: ApiResource, scope: str | None, keys: set[tuple[str, str]]) -> None: ...

    def note_recovery(self) -> None: ...


class Watch:
    def __init__(self, api: Api, resource: ApiResource, scope: str | None, store: Store) -> None:
        """`scope` is a namespace, or None for the whole cluster."""
        self._api, self._resource, self._scope, self._store = api, resource, scope, store
        self.has_tried = threading.Event()  # The first listing has ended, whether or not it succeeded.
        self.position = 0  # The resource version up to which the store is given every change. It is 0 before a listing.
        self._must_list = True
        self._error: ApiError | None = None
        self._failing_since, self._retry = 0.0, _FIRST_RETRY

    def check(self) -> None:
        """Raise the error that keeps the store out of date, if there is one. A CRD that is gone has no objects."""
        error = self._error
        is_lasting = not self.position or time.monotonic() - self._failing_since > _GRACE
        if error and is_lasting and error.status != HTTPStatus.NOT_FOUND:
            raise ApiError(error.status, str(error))

    def run(self, stopped: threading.Event) -> None:
        while not stopped.is_set():
            try:
                if self._must_list:
                    self._list()
                self._follow()
            except ApiError as error:
                stopped.wait(self._note_failure(error))
            except Exception as error:
                log.exception("the watch on %s failed", self._resource.plural)
                self._must_list = True
                stopped.wait(self._note_failure(ApiError(0, f"the watch on {self._resource.plural} failed: {error!r}")))

    def _list(self) -> None:
        seen = set()
        for page in self._api.pages(self._resource.path(self._scope)):
            for body in page["items"] or ():
                seen.add((body["metadata"].get("namespace", ""), body["metadata"]["name"]))
                self._store.note(self._resource, body, is_listed=True)
        self.position, self._must_list = int(page["metadata"]["resourceVersion"]), False
        self._store.keep_only(self._resource, self._scope, seen)
        self.has_tried.set()

    def _follow(self) -> None:
        events = self._api.changes(self._resource.path(self._scope), self.position)
        if self._error:
            self._error = None
            self._store.note_recovery()
        for event in events:
            kind, body = event["type"], event["object"]
            if kind == "ERROR":  # Usually the server no longer has the changes since our position.
                raise ApiError(HTTPStatus.GONE, body.get("message", ""))
            self.position = int(body["metadata"]["resourceVersion"])
            if kind != "BOOKMARK":
                self._store.note(self._resource, body, deleted=kind == "DELETED")
        self._retry = _FIRST_RETRY

    def _note_failure(self, error: ApiError) -> float:
        """Log a cause that needs a person, once, and return how many seconds to wait."""
        if not self._error or self._error.status != error.status:
            if error.status == HTTPStatus.NOT_FOUND:
                log.error("%s", missing_crd_message(self._resource))
            elif error.status == HTTPStatus.FORBIDDEN:
                log.warning("could not watch %s: %s", self._resource.plural, error)
        if not self._error:
            self._failing_since = time.monotonic()
        self._error = error
        self._must_list |= not error.is_transient
        self.has_tried.set()
        wait, self._retry = self._retry, min(2 * self._retry, _LONGEST_RETRY)
        return _RETRY_FORBIDDEN if error.status == HTTPStatus.FORBIDDEN and self._scope else wait
