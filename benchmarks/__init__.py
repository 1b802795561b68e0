"""Measurements, run by hand. Their figures are in docs/measurements.md."""
