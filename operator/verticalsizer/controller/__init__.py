"""The running operator: the Kopf handlers, the work queues, and the threads that reconcile each namespace."""
