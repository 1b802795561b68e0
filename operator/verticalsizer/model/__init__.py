"""The values that every other layer speaks in, parsed once from Kubernetes JSON."""
