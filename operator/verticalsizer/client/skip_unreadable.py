"""Skips objects that we cannot parse, so that one bad object does not stop the work on the others."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import TypeVar

from verticalsizer.kube.sizes import Json

log = logging.getLogger(__name__)
T = TypeVar("T")
_MAX_ERROR_LENGTH = 200
UNREADABLE = (ValueError, KeyError, TypeError, AttributeError, IndexError, OverflowError)  # What parsing may raise.


def skip_unreadable(parse: Callable[[Json], T], bodies: Iterable[Json]) -> Iterator[T]:
    """Parse each object and yield the result. Skip any that cannot be parsed, and log a warning about it once."""
    for body in bodies:
        try:
            parsed = parse(body)
        except UNREADABLE as error:
            metadata = body["metadata"]
            _warn_once(metadata.get("namespace", ""), metadata["name"], repr(error)[:_MAX_ERROR_LENGTH])
        else:
            yield parsed


@lru_cache(maxsize=1000)
def _warn_once(namespace: str, name: str, problem: str) -> None:
    log.warning("%s/%s cannot be read, and is left out: %s", namespace, name, problem)
