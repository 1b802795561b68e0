import re
import subprocess
import sys

from tests.support.stage import ROOT
from tests.support.versions import lowers_a_memory_limit


@lowers_a_memory_limit
def test_the_demo_ends_by_itself_with_no_terminal():
    result = subprocess.run([sys.executable, "-m", "demo"], cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    before, after = result.stdout.split("After")
    assert "simulated node" in before
    assert re.search(r"reports .* 200m / -", before)
    assert re.search(r"reports .* 500m / -", after)
    assert re.search(r"database .* Burstable", before)
    assert re.search(r"database .* Guaranteed", after)
    assert re.search(r"shared .* batch, critical", after)
    assert re.search(r"statefulset/database .* Burstable -> Guaranteed", before)
    assert "held back by ResourceQuota batch" in before
    assert "StatefulSet reports gets 500m of" in " ".join(after.split())
