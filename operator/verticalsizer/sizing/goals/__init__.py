"""From usage to the size that a workload should have, before anything scarce is shared."""
