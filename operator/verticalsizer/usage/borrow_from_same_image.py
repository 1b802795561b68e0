"""Finds containers whose usage can stand in for that of a new container: those that run the same image."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice

from verticalsizer.kube.owner import Owner
from verticalsizer.kube.pod_template import original_sizes
from verticalsizer.kube.sizes import of_container
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.workload import Workload

_MAX_CONTAINERS = 10


def images_to_borrow_for(workload: Workload, containers: Iterable[str], controller: Owner | None) -> dict[str, str]:
    """Return the image of each of these containers that has no resources and no history of its own."""
    pod, stored = workload.newest, workload.stored
    return {
        name: pod.images[name]
        for name in containers
        if name not in stored.measured_images
        and name in pod.images
        and not of_container(name, controller.template.sizes if controller else original_sizes(pod, stored.template))
    }


class ImageIndex:
    """The running containers of a namespace, by image. It is built only if some container has to borrow."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def others_running(self, image: str, workload: Ref) -> list[tuple[Ref, str]]:
        """Return a few containers of other workloads, by workload and name."""
        others = (entry for entry in self._containers.get(image, ()) if entry[0] != workload)
        return list(islice(others, _MAX_CONTAINERS))

    @cached_property
    def _containers(self) -> Mapping[str, Sequence[tuple[Ref, str]]]:
        found = defaultdict(set)
        for pod in self._snapshot.pods:
            for name, image in pod.images.items() if pod.is_active else ():
                found[image].add((self._snapshot.workload_of(pod), name))
        return {image: sorted(containers) for image, containers in found.items()}
