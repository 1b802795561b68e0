"""Reads container usage from Prometheus, and keeps a rolling window of it in memory for each workload."""
