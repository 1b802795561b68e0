"""The types that the stages of the planner hand to each other.

The main ones are `Workload`, `PodSet`, `UsageStats`, `Constraint`, `Recommendation`, `Allocation`, `PodAction` and
`Plan`. None holds the result of an earlier stage: they are joined by `WorkloadKey` and `PodSetKey`.
"""
