"""Benchmarks that are run by hand. Their results are in docs/measurements.md."""
