"""The checks that make sizing safe to leave on. Each file holds one guard.

`interface.py` defines what a guard can do, and `registry.py` lists the guards in the order in which they run.
"""
