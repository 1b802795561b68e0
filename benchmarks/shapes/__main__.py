"""Measures the operator on several shapes of cluster, and prints the results as rows of a Markdown table."""

import argparse
from contextlib import ExitStack

from benchmarks.progress import say
from benchmarks.release import VERSION, released_source
from benchmarks.shapes import burst, finished, large, many_workloads
from benchmarks.shapes.cluster import ROOT, Cluster, Version
from benchmarks.shapes.table import print_header
from sandbox import Sandbox

SHAPES = ("burst", "finished", "replica", "rescue", "large")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.shapes", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(SHAPES)} (default: all)")
    parser.add_argument("--skip-release", action="store_true", help=f"do not measure release {VERSION}")
    parser.add_argument("--scale", type=float, default=1, help="multiply every size by this, such as 0.1 for a trial")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in SHAPES]:
        parser.error(f"there is no shape {unknown[0]}. Choose from {', '.join(SHAPES)}")
    if arguments.scale < 0.1:
        parser.error("--scale must be at least 0.1")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    names = arguments.names or SHAPES
    with ExitStack() as stack:
        versions = [Version("This checkout", ROOT / "operator", is_baseline=False)]
        if not arguments.skip_release:
            versions.append(Version(VERSION, stack.enter_context(released_source()), is_baseline=True))
        cluster = Cluster(stack.enter_context(Sandbox(progress=say)), versions, arguments.scale)
        print_header(versions)
        if "burst" in names:
            burst.measure(cluster)
        if "finished" in names:
            finished.measure(cluster)
        if "replica" in names or "rescue" in names:
            many_workloads.measure(cluster, replica="replica" in names, rescue="rescue" in names)
        if "large" in names:
            large.measure(cluster)
        say("Done")


if __name__ == "__main__":
    main()
