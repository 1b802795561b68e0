"""Reads and writes against the Kubernetes API."""
