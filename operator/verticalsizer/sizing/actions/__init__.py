"""The three ways to a size: a resize, a pod's creation, and eviction."""
