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
_PAGE_SIZE = "100"  # A parsed page takes about ten times its size in memory, and all watches list at once.
_GRACE = 5  # Seconds that a watch may be broken before status says so.
_SHORTEST_WATCH = 1  # Seconds. One that ends sooner, with no event, has failed.


class CacheBehindError(Exception):
    """A watch has broken and is about to catch up. Nothing is wrong that status should report."""


class Store(Protocol):
    def note(self, resource: ApiResource, body: Json, *, deleted: bool = False, is_listed: bool = False) -> None: ...

    def keep_only(self, resource: ApiResource, scope: str | None, keys: set[tuple[str, str]]) -> None: ...

    def note_health_change(self) -> None: ...


class Watch:
    def __init__(self, api: Api, resource: ApiResource, scope: str | None, store: Store) -> None:
        """`scope` is a namespace, or None for the whole cluster."""
        self._api, self._resource, self._scope, self._store = api, resource, scope, store
        self.has_tried = threading.Event()  # The first listing has ended, whether or not it succeeded.
        self.position = 0  # The resource version up to which the store is given every change. It is 0 before a listing.
        self._is_listing = False
        self._error: ApiError | None = None  # It stays until the collection has been listed and is watched again.
        self._failing_since, self._retry = 0.0, _FIRST_RETRY

    @property
    def is_broken(self) -> bool:
        """Whether the store may be out of date. A CRD that is gone has no objects, so that does not count."""
        error = self._error
        return error is not None and error.status != HTTPStatus.NOT_FOUND

    def check(self) -> None:
        """Raise `CacheBehindError` if the watch is broken, or `ApiError` if that has lasted."""
        if (error := self._error) and self.is_broken:
            is_recent = time.monotonic() - self._failing_since < _GRACE
            if is_recent or self._is_listing or error.status == HTTPStatus.GONE:
                raise CacheBehindError
            raise ApiError(error.status, str(error))

    def run(self, stopped: threading.Event) -> None:
        while not stopped.is_set():
            try:
                self._list()
                while not stopped.is_set():
                    self._follow()
            except ApiError as error:
                stopped.wait(self._note_failure(error))
            except Exception as error:
                log.exception("the watch on %s failed", self._resource.plural)
                stopped.wait(self._note_failure(ApiError(0, f"the watch on {self._resource.plural} failed: {error!r}")))

    def _list(self) -> None:
        seen, self._is_listing = set(), True
        for page in self._api.pages(self._resource.path(self._scope), limit=_PAGE_SIZE):
            for body in page["items"] or ():
                seen.add((body["metadata"].get("namespace", ""), body["metadata"]["name"]))
                self._store.note(self._resource, body, is_listed=True)
        self.position = int(page["metadata"]["resourceVersion"])
        self._store.keep_only(self._resource, self._scope, seen)
        self.has_tried.set()

    def _follow(self) -> None:
        """Apply events until the server ends the watch, which leaves no gap."""
        began, since = time.monotonic(), self.position
        events = self._api.changes(self._resource.path(self._scope), since)
        self._is_listing = False
        if self._error:
            self._error = None
            self._store.note_health_change()
        for event in events:
            kind, body = event["type"], event["object"]
            if kind == "ERROR":  # Usually the server no longer has the changes since our position.
                raise ApiError(HTTPStatus.GONE, body.get("message", ""))
            self.position = int(body["metadata"]["resourceVersion"])
            if kind != "BOOKMARK":
                self._store.note(self._resource, body, deleted=kind == "DELETED")
        if self.position == since and time.monotonic() - began < _SHORTEST_WATCH:
            raise ApiError(0, f"the watch on {self._resource.plural} ended at once")
        self._retry = _FIRST_RETRY

    def _note_failure(self, error: ApiError) -> float:
        """Log a cause that needs a person, once, and return how many seconds to wait."""
        is_repeated = self._error is not None and self._error.status == error.status
        is_crd_gone = error.status == HTTPStatus.NOT_FOUND
        is_forbidden = error.status == HTTPStatus.FORBIDDEN
        is_namespace_gone = is_forbidden and self._scope  # Deleting a namespace also deletes our permissions in it.
        if is_repeated and (is_crd_gone or is_namespace_gone):
            self._store.keep_only(self._resource, self._scope, set())
        elif is_crd_gone:
            log.error("%s", missing_crd_message(self._resource))
        elif is_forbidden and not is_repeated:
            log.warning("could not watch %s: %s", self._resource.plural, error)

        if not self._error:
            self._failing_since = time.monotonic()
        self._error, self._is_listing = error, False
        self._store.note_health_change()
        self.has_tried.set()
        wait, self._retry = self._retry, min(2 * self._retry, _LONGEST_RETRY)
        return _RETRY_FORBIDDEN if is_namespace_gone and is_repeated else wait
