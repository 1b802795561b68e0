"""Benchmarks the operator on a large fleet, with a real API server and Prometheus, and simulated nodes."""
