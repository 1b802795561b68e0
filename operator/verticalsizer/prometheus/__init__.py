"""Usage from Prometheus, kept in a rolling store."""
