"""The running operator: Kopf handlers, the work queue and the pass."""
