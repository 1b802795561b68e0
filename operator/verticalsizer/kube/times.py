"""Parses and formats Prometheus durations and Kubernetes timestamps. In the code, both are numbers of seconds."""

import re
from datetime import UTC, datetime

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86400, 604800
_LATEST = datetime(9999, 12, 31, tzinfo=UTC).timestamp()  # Later times cannot be written in RFC 3339.
_UNITS = {"w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE, "s": 1}
_DURATION = re.compile("".join(rf"(?:(\d+){unit})?" for unit in _UNITS))


def parse_duration(written: str) -> int:
    match = _DURATION.fullmatch(written)
    if not written or not match:
        raise ValueError(f"{written!r} is not a duration such as 30s, 90m, 36h or 8d")
    return sum(int(count or 0) * size for count, size in zip(match.groups(), _UNITS.values(), strict=True))


def format_duration(seconds: float) -> str:
    """Format a duration in its two largest units. Under two days it uses hours, as people write `24h` and `36h`."""
    parts: list[str] = []
    left = int(seconds)
    for unit in "dhms" if seconds >= 2 * DAY else "hms":
        count, left = divmod(left, _UNITS[unit])
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"


def parse_time(written: str | None) -> float:
    """Parse an RFC 3339 timestamp into seconds since the epoch. Return 0 if there is no timestamp."""
    if not written:
        return 0.0
    try:
        time = datetime.fromisoformat(written.upper())
    except ValueError:
        time = None
    if not time or not time.tzinfo:
        raise ValueError(f"{written!r} is not a time with its zone, such as 2026-03-01T09:00:00Z")
    return time.timestamp()


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(min(max(seconds, 0), _LATEST), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
