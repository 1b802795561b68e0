"""Encodes Prometheus's remote-write format with NumPy. A protobuf library would create an object for each sample."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import cramjam
import numpy as np
from numpy.typing import NDArray

HEADERS = {"Content-Type": "application/x-protobuf", "Content-Encoding": "snappy"}
_BATCH_BYTES = 4_000_000
# Every timestamp is a varint padded to seven bytes, which gives all samples the same layout.
_SAMPLE = np.dtype([("header", "u1", 3), ("value", "<f8"), ("time_tag", "u1"), ("time", "u1", 7)])


class Series(NamedTuple):
    labels: dict[str, str]  # These include `__name__`.
    times: NDArray[Any]  # Seconds since the epoch, in ascending order.
    values: NDArray[Any]


def request_bodies(series: Iterable[Series]) -> Iterator[bytes]:
    batch = bytearray()
    for each in series:
        batch += _field(1, _labels(each.labels) + _samples(each))
        if len(batch) >= _BATCH_BYTES:
            yield bytes(cramjam.snappy.compress_raw(batch))
            batch = bytearray()
    if batch:
        yield bytes(cramjam.snappy.compress_raw(batch))


def _labels(labels: dict[str, str]) -> bytes:
    # To Prometheus, an empty label is an absent one.
    pairs = sorted((name, value) for name, value in labels.items() if value)
    return b"".join(_field(1, _field(1, name.encode()) + _field(2, value.encode())) for name, value in pairs)


def _samples(series: Series) -> bytes:
    milliseconds = np.rint(np.asarray(series.times, dtype=float) * 1000).astype(np.int64)
    if (np.diff(milliseconds) <= 0).any():
        raise ValueError(f"the times of {series.labels} do not ascend")
    samples = np.empty(len(milliseconds), _SAMPLE)
    # The tag and length of field 2, then the tag of field 1, which is a double.
    samples["header"] = (0x12, _SAMPLE.itemsize - 2, 0x09)
    samples["value"] = series.values
    samples["time_tag"] = 0x10
    samples["time"] = (milliseconds[:, None] >> np.arange(0, 49, 7)) & 0x7F
    samples["time"][:, :-1] |= 0x80
    return samples.tobytes()


def _field(number: int, payload: bytes) -> bytes:
    header, length = bytearray([number << 3 | 2]), len(payload)
    while length > 0x7F:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*header, length]) + payload
