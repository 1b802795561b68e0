"""Configures the format and the levels of the operator's log."""

import logging
from enum import StrEnum

from pythonjsonlogger.json import JsonFormatter


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def configure_logs(form: LogFormat) -> None:
    handler = logging.StreamHandler()
    names = {"levelname": "level", "name": "logger"}
    as_json = JsonFormatter(["levelname", "name", "message"], rename_fields=names, timestamp="time")
    handler.setFormatter(
        as_json if form is LogFormat.JSON else logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("verticalsizer").setLevel(logging.INFO)
    logging.getLogger("urllib3").setLevel(logging.ERROR)  # We report its failures ourselves.
    # Kopf's watches can fail to close while the process exits. That is harmless, so we hide the message.
    logging.getLogger("asyncio").addFilter(
        lambda record: "closing of asynchronous generator" not in record.getMessage()
    )
