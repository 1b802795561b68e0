"""Turns termination signals into an exception, so that clean-up code runs."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


class Terminated(SystemExit, KeyboardInterrupt):
    """Exits quietly like SystemExit. It also stops pytest, which would carry on after a plain SystemExit."""


def terminate(number: int, _frame: FrameType | None) -> None:
    raise Terminated(128 + number)


@contextmanager
def handling(handler: Callable[[int, FrameType | None], None], *numbers: int) -> Iterator[None]:
    """Install the handler for the length of the block. Signals that are ignored, as under nohup, stay ignored."""
    may_install = threading.current_thread() is threading.main_thread()
    wanted = [number for number in numbers if may_install and signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, handler) for number in wanted}
    try:
        yield
    finally:
        for number, old_handler in previous.items():
            signal.signal(number, old_handler)
