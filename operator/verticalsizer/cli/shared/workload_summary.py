"""One workload as `plan` and `explain` print it: its entry in status, and what the conditions would add."""

from verticalsizer.cli.shared.dry_run import DryRun
from verticalsizer.kube.qos import qos_class
from verticalsizer.kube.sizes import Json
from verticalsizer.model.workload import Workload
from verticalsizer.reasons import Trait
from verticalsizer.status.sized_condition import remarks
from verticalsizer.status.workloads import workload_entry


def workload_summary(run: DryRun, workload: Workload) -> Json:
    planned = run.plan
    target = planned.target(planned.main_set(workload))
    notes = [each.data_problem.message for each in planned.stats[workload.key].containers.values() if each.data_problem]
    notes += filter(None, [qos_note(run, workload)])
    # One note for each reason is enough.
    waits = [action.cause for action in planned.updates[workload.key].actions.values()]
    causes = [
        *(cause for cause in waits if Trait.ROUTINE not in cause.reason.traits),
        *(p.cause for p in planned.problems(workload)),
    ]
    notes += {cause.reason: cause.message for cause in causes}.values()
    notes += remarks(workload, planned)

    entry = workload_entry(workload, planned).changed(guards=None, recreation=None).to_json()
    head = {"namespace": run.snapshot.namespace, "sizer": workload.key.sizer}
    return head | entry | {"targetQosClass": qos_class(target.bounds.pod, target.target).value, "notes": notes}


def qos_note(run: DryRun, workload: Workload) -> str | None:
    blocker = run.plan.qos_blocker(workload)
    return blocker and f"It cannot be {workload.spec.qos_class or 'sized'}: {blocker}"
