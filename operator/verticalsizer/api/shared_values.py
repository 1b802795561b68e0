"""Lets equal values share one object. Thousands of workloads repeat a few container names, images and sizes.

Whoever gets a shared value must not change it.
"""

from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Any, TypeVar, cast

_Value = TypeVar("_Value", bound=Hashable)
_Key = TypeVar("_Key")
_RECENT_VALUES = 512


def shared(value: _Value) -> _Value:
    return cast(_Value, _first_seen(value))


def with_shared_strings(labels: Mapping[str, str]) -> dict[str, str]:
    return {shared(key): shared(value) for key, value in labels.items()}


def shared_dict(mapping: Mapping[_Key, _Value]) -> dict[_Key, _Value]:
    return _dict_of(tuple(mapping.items()))


def shared_nested_dict(mapping: Mapping[str, Mapping[_Key, _Value]]) -> dict[str, dict[_Key, _Value]]:
    return _nested_dict_of(tuple([(key, tuple(inner.items())) for key, inner in mapping.items()]))


@lru_cache(_RECENT_VALUES, typed=True)
def _first_seen(value: Hashable) -> Hashable:
    return value


@lru_cache(_RECENT_VALUES)
def _dict_of(items: tuple[tuple[Any, Any], ...]) -> dict[Any, Any]:
    return {_first_seen(key): value for key, value in items}


@lru_cache(_RECENT_VALUES)
def _nested_dict_of(items: tuple[tuple[str, Any], ...]) -> dict[str, Any]:
    return {key: _dict_of(inner) for key, inner in items}
