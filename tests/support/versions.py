"""Marks tests that depend on the Kubernetes version. Version 1.33 cannot lower a memory limit in place."""

import pytest

from sandbox.programs import kubernetes_version

LOWERS_MEMORY_LIMITS = not kubernetes_version().startswith("1.33.")
lowers_a_memory_limit = pytest.mark.skipif(not LOWERS_MEMORY_LIMITS, reason="1.33 lowers no memory limit in place")
