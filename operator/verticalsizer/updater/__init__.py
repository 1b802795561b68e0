"""The act stage: decides for each pod whether to resize it, evict it or wait. It starts in `act.py`."""
