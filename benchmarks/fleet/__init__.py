"""The operator at the size of a fleet, on the real API server and Prometheus, with simulated nodes."""
