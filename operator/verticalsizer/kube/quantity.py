"""Parses and formats Kubernetes quantities as exact integers.

An amount is a number of thousandths: millicores, or thousandths of a byte. That is the precision that the API server
stores, so even `0.1Gi` is exact, and our sums equal the server's.
"""

import math
import re
from decimal import MAX_EMAX, MIN_EMIN, ROUND_CEILING, Context, Decimal
from enum import StrEnum
from functools import lru_cache

CORE = 1000
BYTE = 1000
MI = 2**20 * BYTE

_BINARY: dict[str, int] = {f"{prefix}i": 1024**power for power, prefix in enumerate("KMGTPE", start=1)}
_EXPONENTS = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
QUANTITY_SYNTAX = r"([+-]?(?:\d+(?:\.\d*)?|\.\d+))(?:([KMGTPE]i)|[eE]([+-]?\d+)|([numkMGTPE]?))"
_QUANTITY = re.compile(QUANTITY_SYNTAX)
# The API server accepts `1e999999999`, and numbers with thousands of digits. We clamp those to this amount, which is
# larger than any machine.
_LARGEST = Decimal(10**43)
_LARGEST_EXPONENT = 10**7
_ARITHMETIC = Context(prec=80, rounding=ROUND_CEILING, Emin=MIN_EMIN, Emax=MAX_EMAX)


class Resource(StrEnum):
    CPU = "cpu"
    MEMORY = "memory"

    @property
    def unit(self) -> int:
        """The amount that sizes are rounded to."""
        return _UNITS[self]


RESOURCES = tuple(Resource)  # A loop over a tuple is many times faster than one over an enum.
_UNITS = {Resource.CPU: 1, Resource.MEMORY: MI}


def parse_quantity(written: str | float) -> int:
    """Parse a quantity such as `250m` or `512Mi` into thousandths, rounding up."""
    return _parse_text(str(written))


@lru_cache(maxsize=4096)
def _parse_text(written: str) -> int:
    match = _QUANTITY.fullmatch(written)
    if not match:
        raise ValueError(f"{written!r} is not a quantity such as 250m, 2 or 512Mi")
    number, binary, exponent, decimal = match.groups()
    power = Decimal(exponent) if exponent else _EXPONENTS[decimal or ""]
    amount = _ARITHMETIC.multiply(Decimal(number), _BINARY.get(binary, 1) * 1000)
    amount = _ARITHMETIC.scaleb(amount, int(max(-_LARGEST_EXPONENT, min(power, _LARGEST_EXPONENT))))
    return math.ceil(max(-_LARGEST, min(amount, _LARGEST)))


def parse_size(resource: Resource, written: str | float) -> int:
    """Parse a size that a user typed, and reject it if it is negative or its unit is probably a mistake.

    The likely mistakes are memory under 1M, such as `512m`, and CPU with a suffix that is meant for memory.
    """
    amount = parse_quantity(written)
    has_wrong_unit = 0 < amount < 10**6 * BYTE if resource is Resource.MEMORY else re.search("[kKMGTP]", str(written))
    if amount < 0 or has_wrong_unit:
        raise ValueError(
            f"{written!r} is not a {resource} size such as {'512Mi' if resource is Resource.MEMORY else '250m'}"
        )
    return amount


def parse_minimum(resource: Resource, written: str | float) -> int:
    """Parse a minimum size that a user typed. Unlike `parse_size`, reject a bare whole number of 50 or more cores.

    Such a number has probably lost its `m`, and as a minimum it would fill every node.
    """
    if resource is Resource.CPU and re.fullmatch("[5-9][0-9]|[1-9][0-9]{2,}", str(written)):
        raise ValueError(f"{written} means {written} cores. Write {written}m, or {written}000m if you mean that")
    return parse_size(resource, written)


def format_quantity(resource: Resource, amount: int) -> str:
    """Format an amount in the shortest usual form that parses back to exactly the same amount."""
    if resource is Resource.MEMORY and amount:
        for suffix, size in (("Gi", 2**30), ("Mi", 2**20), ("G", 10**9), ("M", 10**6), ("Ki", 2**10)):
            if amount % (size * BYTE) == 0:
                return f"{amount // (size * BYTE)}{suffix}"
    return f"{amount}m" if amount % 1000 else str(amount // 1000)


def round_up(amount: int, unit: int) -> int:
    return -(-amount // unit) * unit


def round_down(amount: int, unit: int) -> int:
    return amount // unit * unit


def percent_of(amount: int, percent: int) -> int:
    """Return this percentage of an amount, rounded up."""
    return -(-amount * percent // 100)
