"""Metrics and logs. No label holds a name, so their number does not grow with the cluster."""
