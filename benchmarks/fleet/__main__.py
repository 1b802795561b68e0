"""`make bench`: python -m benchmarks.fleet [--pods 10000] [--minimal-pods]"""

import argparse

import numpy as np

from benchmarks.fleet import trials
from benchmarks.fleet.baselines import cpu_for_listing, prometheus_cpu
from benchmarks.fleet.workloads import CLUSTER_SIZER, Fleet
from benchmarks.meters import resident_mib
from benchmarks.progress import say
from benchmarks.replica import Replica
from sandbox import Sandbox, wait_until

_RESCUES = 10


def forget(fleet: Fleet, replica: Replica) -> None:
    """Delete the cluster sizer and stop the operator, so that the next measurement starts cold."""
    fleet.box.api.delete(CLUSTER_SIZER)
    reports = "/apis/verticalsizer.io/v1alpha1/verticalsizerreports"
    wait_until("the reports to go", lambda: not fleet.box.api.get(reports)["items"])
    replica.process.stop()


def small_cold_start(fleet: Fleet) -> trials.Cost:
    with trials.admission_times(fleet, replica := Replica(fleet.box, fleet.prometheus)):
        cost = trials.cold_start(fleet, replica)
    forget(fleet, replica)
    say(f"Cold start of a tenth: {cost}")
    return cost


def measure(fleet: Fleet, small: trials.Cost) -> None:
    with trials.admission_times(fleet, leader := Replica(fleet.box, fleet.prometheus)) as answers:
        cold = trials.cold_start(fleet, leader)
    median, p99 = np.percentile(answers, [50, 99]) * 1000
    shed = leader.metric("admission_seconds_count", result="shed")
    say(f"Cold start: {cold}; {len(answers)} admissions, {shed:.0f} shed, median {median:.1f} ms, p99 {p99:.1f} ms")
    standby = Replica(fleet.box, fleet.prometheus)
    settled = trials.settled_sweeps(fleet, leader)
    say(f"{trials.SWEEPS_PER_READING} settled sweeps: {settled}")
    listing = cpu_for_listing(fleet)
    say(f"A listing takes {listing:.2f} s of CPU")
    replanning = trials.replanning(fleet, leader)
    say(f"Replanning everything: {replanning}")
    trials.await_sweep(leader)
    rescues, peak = [trials.rescue_time(fleet)], resident_mib(leader.process, peak=True)
    failover = trials.failover_time(fleet, leader)
    rescues += [trials.rescue_time(fleet) for _ in range(_RESCUES)]
    standby.process.stop()
    krr, first_pass, later_pass = prometheus_cpu(fleet, cold.queries, settled.queries)
    say(f"Prometheus's CPU: {krr:.0f} s for KRR, {first_pass:.1f} s for our first pass, {later_pass:.2f} s for a later")
    sweep = settled.our_cpu / trials.SWEEPS_PER_READING
    rows = {
        "Prometheus CPU for the first pass, below KRR's queries": f"{krr / first_pass:.1f}x",
        "Prometheus CPU for a later pass, below KRR's queries": f"{krr / later_pass:.0f}x",
        "Our CPU for a settled sweep, over a bare listing": f"{sweep / listing:.1f}x",
        "Our CPU for planning everything anew, over a bare listing": f"{replanning.our_cpu / listing:.1f}x",
        "Peak resident memory, of both processes": f"{peak:.0f} MiB",
        "Webhook p99, during a cold start": f"{p99:.0f} ms",
        "From an OOM kill in status to the resize, at worst": f"{max(rescues):.1f} s",
        "Failover after SIGKILL": f"{failover:.1f} s",
        "Our CPU for ten times the fleet": f"{cold.our_cpu / small.our_cpu:.1f}x",
    }
    print("\n".join(f"| {name} | {figure} |" for name, figure in rows.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pods", type=int, default=10_000, help="a multiple of 1000")
    parser.add_argument("--minimal-pods", action="store_true", help="give each pod only an image and resources")
    arguments = parser.parse_args()
    namespaces = arguments.pods * 3 // 100
    with Sandbox(progress=say) as box:
        fleet = Fleet(box, has_minimal_pods=arguments.minimal_pods)
        say("Building a tenth of the fleet, with generated history")
        fleet.grow_to(namespaces // 10)
        small = small_cold_start(fleet)
        say("Building the rest")
        fleet.grow_to(namespaces)
        measure(fleet, small)


if __name__ == "__main__":
    main()
