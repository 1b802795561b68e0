"""A HorizontalPodAutoscaler holds usage at a share of the request, so sizing the request to usage makes a spiral."""

from verticalsizer.model.quantity import Resource, round_up
from verticalsizer.model.reasons import Bound, Cap, CapReason
from verticalsizer.model.sizes import Side, Slot
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.goals.cohort import Cohort
from verticalsizer.sizing.goals.estimate import padded


def request_under_scaler(cohort: Cohort, container: str, resource: Resource, snapshot: Snapshot) -> Bound | None:
    """Held between its bounds. At its minimum it only shrinks, and at its maximum it only grows."""
    group, figures = cohort.group, cohort.estimates[container].figures
    targets = snapshot.scale_targets(group.workload)
    for scaler in snapshot.horizontal_scalers:
        percent = scaler.target_for(container, resource) if scaler.workload in targets else None
        if not percent or scaler.least == scaler.most:
            continue
        held, cap = (
            _held(cohort, Slot(container, Side.REQUEST, resource)),
            Cap(CapReason.HORIZONTAL_SCALER, scaler.name),
        )
        if not figures:
            return Bound(held, cap) if held else None
        owner = snapshot.owners.get(scaler.workload)
        replicas = owner.replicas if owner else scaler.replicas
        need = padded(figures[resource].typical, resource, group.spec.managed(container)[resource])
        # Were even the peak within the target, it would never have wanted more replicas than it had.
        usual, ample = (round_up(n * 100 // percent, resource.unit) for n in (need, max(need, figures[resource].peak)))
        request = held or ample
        if replicas >= scaler.most:
            request = max(request, usual)
        elif replicas == scaler.least:
            request = min(request, ample)
        return Bound(request, cap)
    return None


def _held(cohort: Cohort, slot: Slot) -> int | None:
    """The last target, so that new replicas match the others, until the template itself is edited."""
    published = cohort.group.published
    before = published.template.get(slot.container)
    if before is not None and before.get(slot) != cohort.template.get(slot):
        return cohort.template.get(slot)
    is_applied = cohort.group.spec.sizes_new_pods and slot.container not in published.stale
    return (published.target.get(slot) if is_applied else None) or cohort.current.get(slot)
