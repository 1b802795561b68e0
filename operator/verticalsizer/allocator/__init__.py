"""The allocate stage: shares out ResourceQuota headroom and node capacity. It starts in `allocate.py`."""
