"""Sizes pods in place, inside their QoS class and their quota."""
