"""Prints what a long benchmark is doing."""

import sys
import time


def say(text: str) -> None:
    """Print to standard error, so that standard output holds only the table of results."""
    print(time.strftime("%H:%M:%S"), text, file=sys.stderr, flush=True)
