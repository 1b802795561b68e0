"""The report stage: renders a plan as a sizer's status and conditions. It starts in `sizer_status.py`."""
