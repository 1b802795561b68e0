"""Runs the stages for one namespace. Start reading in `plan.py`."""
