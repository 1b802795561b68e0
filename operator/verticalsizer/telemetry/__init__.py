"""Metrics and logs. No metric label holds an object's name, so the number of series does not grow with the cluster."""
