"""Settings of the interpreter that keep admission quick and memory small beside many busy threads."""

import ctypes
import gc
import sys
import threading
import time

_SWITCH_INTERVAL = 0.0001  # seconds that an admission may wait for another thread, each time it needs the interpreter
_M_ARENA_MAX = -8
_COLLECT_EVERY = 30  # seconds


def tune_interpreter() -> None:
    sys.setswitchinterval(_SWITCH_INTERVAL)
    gc.freeze()
    gc.set_threshold(700, 10, 500)  # a full collection stops every thread, so a busy pass must not bring one on
    threading.Thread(target=_collect_now_and_then, daemon=True).start()
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # glibc would keep a heap for each thread
        mallopt(_M_ARENA_MAX, 1)


def _collect_now_and_then() -> None:
    """Kopf leaves each admitted pod and each event in a reference cycle."""
    while True:
        time.sleep(_COLLECT_EVERY)
        gc.collect()
