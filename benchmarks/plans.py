"""Times the largest plans in memory, beside release 0.1.0: `python -m benchmarks.plans`.

Each shape is planned from nothing at two sizes, in a fresh process. The figures are CPU seconds for selecting and
planning. Reading the objects and the usage is not counted.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.plan_shapes import NOW, SHAPES, Namespace
from benchmarks.plan_timer import Timed
from benchmarks.release import VERSION, released_source

_ROOT = Path(__file__).parents[1]


def time_plan(namespace: Namespace, source: Path) -> Timed:
    """Plan the namespace with the `verticalsizer` package in this folder."""
    given = json.dumps({"objects": namespace.objects, "usage": namespace.usage, "now": NOW})
    command, environment = [sys.executable, "-m", "benchmarks.plan_timer"], os.environ | {"PYTHONPATH": str(source)}
    done = subprocess.run(
        command, input=given, stdout=subprocess.PIPE, text=True, cwd=_ROOT, env=environment, check=True
    )
    return Timed(*json.loads(done.stdout))


def main() -> None:
    print(f"| Plan | Size | Resizes | Evictions | {VERSION} | This checkout |\n|---|---|---|---|---|---|")
    with released_source() as release:
        for name, (generate, size) in SHAPES.items():
            timings = []
            for count in (size // 10, size):
                namespace = generate(count)
                old, new = time_plan(namespace, release), time_plan(namespace, _ROOT / "operator")
                if (old.resizes, old.evictions) != (new.resizes, new.evictions) or not new.resizes + new.evictions:
                    sys.exit(f"{name}: both must plan the same work, but {VERSION} has {old} and this checkout {new}")
                timings.append((old.seconds, new.seconds))
                work = f"{count:,} | {new.resizes:,} | {new.evictions:,}"
                print(f"| {name} | {work} | {old.seconds:.2f} s | {new.seconds:.2f} s |", flush=True)
            old_factor, new_factor = (large / small for small, large in zip(*timings, strict=True))
            print(f"| CPU for ten times the input | | | | {old_factor:.0f}x | {new_factor:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
