"""Replays one workload's history through `reconcile`. Each decision sees only the samples before it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from verticalsizer.api.sizer import Sizer
from verticalsizer.api.spec_enums import Mode
from verticalsizer.api.status import SizerStatus
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.pod_template import as_new_pod
from verticalsizer.kube.sizes import Sizes, of_container
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.samples import Samples
from verticalsizer.model.timing import Timing
from verticalsizer.model.usage import ContainerUsage, WorkloadUsage
from verticalsizer.reconciler.read_only import FixedUsage, ReadOnlyClient
from verticalsizer.reconciler.reconcile import reconcile


def replay(
    sizer: Sizer,
    ref: Ref,
    pod: Pod,
    usage: Mapping[str, ContainerUsage],
    snapshot: Snapshot,
    times: Iterable[int],
) -> Iterator[Sizes | None]:
    """Yield the size at each of these times, or None until there is one.

    One pod stands for the workload. It starts at the template's size, and takes each target at once. We do not know the
    past of quotas, node loads, kills or throttling, so those play no part.
    """
    assert sizer.spec
    # The replay applies each target itself, so it skips the resizes. Initial has none, and its targets differ.
    mode = Mode.INITIAL if sizer.spec.mode is Mode.INITIAL else Mode.RECOMMEND
    spec = sizer.spec.model_copy(update={"mode": mode})
    sizer = replace(sizer, spec=spec).with_status(SizerStatus())
    template = {container.name: of_container(container.name, pod.template) for container in pod.containers}
    # A pod that is not running is not expected to have recent samples, so a gap in the history is no reason to stop.
    pod = replace(as_new_pod(pod, pod.template), original=template, controller=ref, phase="Pending", node=None)
    pod = replace(pod, raised_by_hand={}, refused_at=None)
    owner = snapshot.owners.get(ref)
    owners = {ref: replace(owner, template=pod)} if owner else {}
    client = ReadOnlyClient(
        [sizer], replace(snapshot, quotas=(), pod_counts=(), owners=owners, node_loads={}, pending_elsewhere=())
    )

    is_sized = False
    for now in times:
        if client.snapshot.pods != (pod,):
            client.snapshot = replace(client.snapshot, pods=(pod,))
        known = WorkloadUsage({name: _known_at(each, now, spec.lookback) for name, each in usage.items()})
        planned = reconcile(client.sizers, client, FixedUsage({ref: known}), partial(Timing, now)).plan
        assert planned
        for error in planned.failures.values():
            raise error
        (workload,) = planned.workloads
        if any(stats.resources for stats in planned.stats[workload.key].containers.values()):
            is_sized, target = True, planned.target(planned.main_set(workload)).target
            pod = pod if target == pod.sizes else replace(pod, sizes=target)
        yield pod.sizes if is_sized else None


def _known_at(usage: ContainerUsage, now: int, lookback: int) -> ContainerUsage:
    def until_now(samples: Samples) -> Samples:
        future_steps = min(max(-((now - samples.end) // samples.step), 0), len(samples.values))
        past = samples.values[: len(samples.values) - future_steps]
        return Samples(samples.end - future_steps * samples.step, samples.step, past[-(lookback // samples.step) :])

    return ContainerUsage(
        {resource: until_now(samples) for resource, samples in usage.samples.items()},
        first_minutes={time: cores for time, cores in usage.first_minutes.items() if time <= now},
    )
