"""Decides the size of a pod that is being created, from the targets in status.

The webhook asks this for real pods. The planner asks it what a missing replica or a replacement would get.
"""
