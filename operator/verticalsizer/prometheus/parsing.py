"""Reads a query's answer. `json` would make three objects of each sample, and stop every other thread meanwhile."""

import json
import re
from collections.abc import Callable
from typing import Any

import numpy as np

# Inside a JSON string a quote has a backslash before it, so no label's text can match.
_SAMPLES = re.compile(rb'"values"\s*:\s*\[([^}]*)\]')


def parse_answer(content: bytes, pause: Callable[[], None]) -> Any:
    """With each series' `values` as an array of [time, value] rows."""
    arrays = []

    def set_aside(match: re.Match[bytes]) -> bytes:
        pause()
        arrays.append(np.fromstring(match[1].translate(None, b'[]"'), sep=",").reshape(-1, 2))
        return b'"values":%d' % (len(arrays) - 1)

    answer = json.loads(_SAMPLES.sub(set_aside, content))
    for row in answer["data"]["result"]:
        row["values"] = arrays[row["values"]] if "values" in row else np.array([row["value"]], float)
    return answer
