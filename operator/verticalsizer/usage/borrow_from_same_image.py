"""Finds containers whose usage can stand in for that of a new container: those that run the same image."""

from verticalsizer.kube.pod_template import original_sizes
from verticalsizer.kube.sizes import of_container
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.workload import Workload

_MAX_CONTAINERS = 10


def containers_with_same_image(workload: Workload, container: str, snapshot: Snapshot) -> list[tuple[Ref, str]]:
    """Return them by workload and name, but only for a container that has no resources and no history of its own."""
    pod, stored = workload.newest, workload.stored
    if container in stored.measured_images or container not in pod.images:
        return []
    owner = snapshot.owners.get(pod.controller or workload.ref)
    if of_container(container, owner.template.sizes if owner else original_sizes(pod, stored.template)):
        return []
    alike = {
        (snapshot.workload_of(other), name)
        for other in snapshot.pods
        for name, image in other.images.items()
        if image == pod.images[container] and other.is_active
    }
    return sorted(entry for entry in alike if entry[0] != workload.ref)[:_MAX_CONTAINERS]
