"""Watches pods and their owners for changes.

We do not use Kopf for these, because it would first list and handle every object, which stalls the webhook.
"""

import logging
import threading
from collections.abc import Callable
from http import HTTPStatus

from verticalsizer.client.api import Api, ApiError
from verticalsizer.kube.sizes import Json

log = logging.getLogger(__name__)
_RETRY, _RETRY_FORBIDDEN = 1, 60  # Seconds.


def watch(
    api: Api,
    path: str,
    stopped: threading.Event,
    on_change: Callable[[str, Json], None],
    on_gap: Callable[[], None],
    *,
    metadata_only: bool,
) -> None:
    """Call `on_change` with the type and object of each watch event, until `stopped` is set.

    `on_gap` is called whenever changes may have been missed.
    """
    version = None
    while not stopped.is_set():
        try:
            if not version:
                version = api.call("GET", path, query={"limit": 1})["metadata"]["resourceVersion"]
                on_gap()
            for event in api.changes(path, version, metadata_only=metadata_only):
                if event["type"] == "ERROR":
                    raise ApiError(HTTPStatus.GONE, event["object"].get("message", ""))
                version = event["object"]["metadata"]["resourceVersion"]
                if event["type"] != "BOOKMARK":
                    on_change(event["type"], event["object"])
        except ApiError as error:
            version = None if error.status == HTTPStatus.GONE else version
            if is_forbidden := error.status == HTTPStatus.FORBIDDEN:
                log.warning("could not watch %s: %s", path, error)
            stopped.wait(_RETRY_FORBIDDEN if is_forbidden else _RETRY)
        except Exception:
            log.exception("the watch on %s failed", path)
            stopped.wait(_RETRY)
