"""What the stages of one workload may read from the cluster.

They are given nothing else, so their results hold for as long as these inputs are equal.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from verticalsizer.kube.autoscalers import HorizontalScaler
from verticalsizer.kube.owner import CreateFailure, Owner
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.workload import Workload

# By container: the containers of other workloads whose usage may stand in for its own.
StandIns = Mapping[str, Sequence[tuple[Ref, str]]]


class WorkloadObjects(NamedTuple):
    """The objects of a namespace that concern one workload. Each field is a part of the `Snapshot`'s of that name."""

    pods: list[Pod]
    owners: dict[Ref, Owner]
    horizontal_scalers: list[HorizontalScaler]
    vertical_scalers: dict[Ref, str]
    create_failures: dict[Ref, Sequence[CreateFailure]]

    def added_to(self, shared: Snapshot) -> Snapshot:
        """Return the namespace as it would be if this were its only workload."""
        return replace(
            shared,
            pods=tuple(self.pods),
            owners=self.owners,
            horizontal_scalers=tuple(self.horizontal_scalers),
            vertical_scalers=self.vertical_scalers,
            create_failures=self.create_failures,
        )


class WorkloadInputs(NamedTuple):
    workload: Workload  # As it was selected.
    objects: WorkloadObjects
    stand_ins: StandIns

    @property
    def usage_refs(self) -> list[Ref]:
        """The workloads whose usage it reads."""
        return [self.workload.key.ref, *(ref for others in self.stand_ins.values() for ref, _ in others)]

    def differs_only_in_stored_sizes(self, earlier: "WorkloadInputs") -> bool:
        """Whether all that has changed is a target or the like in status, as after each write of new targets."""
        new, old = self.workload.stored, earlier.workload.stored
        if new is old or new == old or (new.guards, new.recreation) != (old.guards, old.recreation):
            return False
        return self._replace(workload=replace(self.workload, stored=old)) == earlier
