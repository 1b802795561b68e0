"""How Kubernetes counts and checks a pod's size. A test compares all of it with the real API server."""
