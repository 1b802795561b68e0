"""The types that the stages of the planner hand to each other.

No type holds an object of an earlier stage. The stages' results are joined by `WorkloadKey` and `PodSetKey`.
"""
