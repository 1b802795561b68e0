"""Turns usage samples into statistics: percentiles, peaks, and whether the data can be trusted."""
