"""The sizes that `export` writes into manifests."""

from collections.abc import Iterator

from verticalsizer.cli.shared.dry_run import DryRun
from verticalsizer.kube.sizes import DIMENSIONS, Slot
from verticalsizer.manifest_files.workloads import Target


def export_targets(run: DryRun) -> Iterator[Target]:
    for workload in run.shown:
        stats, pod_set = run.plan.stats[workload.key].containers, run.plan.main_set(workload)
        measured = {name for name in stats if stats[name].resources}
        if not measured:
            continue
        target, template = run.plan.target(pod_set).target, pod_set.template
        slots = [
            Slot(container.name, *dimension)
            for container in pod_set.pod.containers
            for dimension in DIMENSIONS
            if dimension.resource in workload.spec.managed(container.name)
        ]
        # A container with no usage is written only where a guard or the QoS class has changed it.
        sizes = {s: target.get(s) for s in slots if s.container in measured or target.get(s) != template.get(s)}
        owner = run.snapshot.owners.get(workload.ref)
        for slot, amount in owner.template.sizes.items() if owner else ():
            if (size := sizes.get(slot)) and amount > template.get(slot, 0):
                sizes[slot] = max(size, amount)  # It was raised in the template, and no pod has that yet.
        yield Target(run.snapshot.namespace, workload.ref, sizes, owner.template if owner else None)
