"""`make soak`: replaces every pod again and again, and prints the operator's memory after each round."""

import argparse

from benchmarks.fleet.workloads import Fleet
from benchmarks.generated_usage import record_scrapes
from benchmarks.meters import resident_mib
from benchmarks.replica import Replica
from sandbox import Sandbox


def soak(fleet: Fleet, rounds: int) -> None:
    # A deleted pod stays among the history's newest samples for a few steps. With short steps, the run lasts far longer
    # than that.
    replica = Replica(fleet.box, fleet.prometheus, "--interval=5s", "--step=30s")
    fleet.apply_sizer()
    fleet.await_sized()
    counts = {name: len(fleet.pods(name)) for name in fleet.namespaces}
    for number in range(1, rounds + 1):
        for name in counts:
            fleet.box.api.delete(f"/api/v1/namespaces/{name}/pods", {"gracePeriodSeconds": 0})
        for name, count in counts.items():
            record_scrapes(fleet.prometheus, fleet.running(name, count), back=600, ahead=120)
        print(
            f"{number * sum(counts.values())} pods replaced: {resident_mib(replica.process, peak=False):.1f} MiB",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=60)
    with Sandbox() as box:
        fleet = Fleet(box)
        fleet.grow_to(9)
        soak(fleet, parser.parse_args().rounds)


if __name__ == "__main__":
    main()
