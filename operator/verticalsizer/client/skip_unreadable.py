"""Leaves out an object that we cannot parse, so that it stops the work on no other."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import TypeVar

from verticalsizer.kube.sizes import Json

log = logging.getLogger(__name__)
T = TypeVar("T")
_LONGEST_QUOTE = 200
UNREADABLE = (ValueError, KeyError, TypeError, AttributeError, IndexError, OverflowError)


def skip_unreadable(parse: Callable[[Json], T], bodies: Iterable[Json]) -> Iterator[T]:
    for body in bodies:
        try:
            parsed = parse(body)
        except UNREADABLE as error:
            metadata = body["metadata"]
            _warn_once(metadata.get("namespace", ""), metadata["name"], repr(error)[:_LONGEST_QUOTE])
        else:
            yield parsed


@lru_cache(maxsize=1000)
def _warn_once(namespace: str, name: str, problem: str) -> None:
    log.warning("%s/%s cannot be read, and is left out: %s", namespace, name, problem)
