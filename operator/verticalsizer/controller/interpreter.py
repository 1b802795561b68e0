"""Tunes the Python interpreter so that admission stays fast and memory stays low while many threads are busy."""

import ctypes
import gc
import sys
import threading
import time

_SWITCH_INTERVAL = 0.0001  # Seconds that an admission may wait for another thread, each time it needs the GIL.
_M_ARENA_MAX = -8  # The `mallopt` parameter that limits glibc's number of heaps.
_COLLECT_EVERY = 30  # Seconds.


def tune_interpreter() -> None:
    sys.setswitchinterval(_SWITCH_INTERVAL)
    gc.freeze()
    # A full garbage collection stops every thread, so a busy reconcile must not trigger one.
    gc.set_threshold(700, 10, 500)
    threading.Thread(target=_collect_now_and_then, daemon=True).start()
    # By default, glibc keeps a separate heap for each thread.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


def _collect_now_and_then() -> None:
    """Run a full garbage collection periodically, because Kopf leaves each pod and event in a reference cycle."""
    while True:
        time.sleep(_COLLECT_EVERY)
        gc.collect()
