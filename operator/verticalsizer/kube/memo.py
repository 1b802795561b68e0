"""Keeps a result from one reconcile for the next, on an object that lives as long as the result is of use."""

from collections.abc import Callable
from typing import Any, TypeVar, TypeVarTuple, cast

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")


class Memo:
    """The last result of each of some pure functions. It cannot go stale, since it is kept with all their arguments."""

    __slots__ = ("_last",)

    def __init__(self) -> None:
        self._last: dict[object, tuple[object, Any]] = {}

    def call(self, function: Callable[[*_Arguments], _Result], *arguments: *_Arguments) -> _Result:
        """Call the function, unless its last call had equal arguments. The very same objects compare at no cost."""
        last = self._last.get(function)
        result = last[1] if last and last[0] == arguments else function(*arguments)
        self._last[function] = arguments, result
        return cast(_Result, result)
