"""The admission webhook: its certificate, and the logic behind its answers. Kopf serves the requests."""
