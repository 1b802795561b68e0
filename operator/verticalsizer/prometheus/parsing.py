"""Parses the response to a query straight into NumPy arrays.

The `json` module alone would create three Python objects for each sample.
"""

import json
import re
from typing import Any

import numpy as np

# A quote inside a JSON string is escaped with a backslash, so this cannot match the text of a label.
_SAMPLES = re.compile(rb'"values"\s*:\s*\[([^}]*)\]')


def parse_answer(content: bytes) -> Any:
    """Parse a response's JSON, with the `values` of each series as an array of [time, value] rows."""
    arrays = []

    def set_aside(match: re.Match[bytes]) -> bytes:
        arrays.append(np.fromstring(match[1].translate(None, b'[]"'), sep=",").reshape(-1, 2))
        return b'"values":%d' % (len(arrays) - 1)

    answer = json.loads(_SAMPLES.sub(set_aside, content))
    for row in answer["data"]["result"]:
        row["values"] = arrays[row["values"]] if "values" in row else np.array([row["value"]], float)
    return answer
