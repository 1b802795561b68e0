"""Where the operator's log goes, and in what form."""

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
    logging.getLogger("urllib3").setLevel(logging.ERROR)  # we report its failures ourselves
    # Kopf's watches can fail to close as the process exits, which is of no consequence.
    logging.getLogger("asyncio").addFilter(
        lambda record: "closing of asynchronous generator" not in record.getMessage()
    )
