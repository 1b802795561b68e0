"""The admission webhook. It runs in a process of its own, which starts in `__main__.py`."""
