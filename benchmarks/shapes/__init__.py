"""Benchmarks the operator on shapes of cluster that the fleet lacks, each at two sizes and beside release 0.1.0."""
