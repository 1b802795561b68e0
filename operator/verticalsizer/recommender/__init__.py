"""The recommend stage: from usage and constraints to the size of a pod set. It starts in `recommend.py`."""
