"""Converts a VerticalPodAutoscaler into a VerticalSizer, and reports each setting that has no equivalent."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from verticalsizer.api.sizer import GROUP, KIND, VERSION
from verticalsizer.api.spec_cpu_memory import CpuPolicy, MemoryPolicy
from verticalsizer.api.spec_enums import Mode
from verticalsizer.kube.quantity import Resource, parse_quantity
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.workload_kinds import kind_named
from verticalsizer.manifest_files.sizers import as_json, spec_error

VPA_KIND = "VerticalPodAutoscaler"
_MODES = {"Off": Mode.RECOMMEND, "Initial": Mode.INITIAL, "InPlace": Mode.IN_PLACE} | dict.fromkeys(
    ("Auto", "Recreate", "InPlaceOrRecreate"), Mode.IN_PLACE_OR_RECREATE
)
_DEFAULTS = {
    Resource.CPU: {
        "minAllowed": CpuPolicy.default_minimum,
        "maxAllowed": "10000",
        "managed": True,
        "limitPolicy": "Auto",
    },
    Resource.MEMORY: {
        "minAllowed": MemoryPolicy.default_minimum,
        "maxAllowed": "1Pi",
        "managed": True,
        "limitPolicy": "Auto",
    },
}
_SMALLEST_BOUND = {Resource.CPU: "1m", Resource.MEMORY: "1M"}  # The smallest values that the CRD accepts.
_ALTERNATIVES = {
    "recommenders": "Set percentile, paddingPercent or strategy",
    "startupBoost": "A start gets the CPU that earlier ones used",
    "evictionRequirements": "Pods are resized in place, and shrink: false stops a resource from shrinking",
    "minReplicas": "Pods are evicted one at a time, under their PodDisruptionBudget",
    "oomBumpUpRatio": "A kill raises the limit by half",
    "oomMinBumpUp": "A kill raises the limit by 64Mi at least",
}
_INTEGER_CPU = re.compile(r"vpa-post-processor\.kubernetes\.io/(.+)_integerCPU")
_VPA_FIELDS = re.findall(
    r"\w+",
    "updatepolicy updatemode mode resourcepolicy containerpolicies minallowed maxallowed controlledresources "
    "controlledvalues cpu memory",
)
_PER_RUN_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")
_Policies = dict[Resource, dict[str, Any]]


class NotImportedError(Exception):
    """A VerticalPodAutoscaler cannot be converted. The message says why."""

    pass


class Imported(NamedTuple):
    sizer: Json
    remarks: list[str]


def selector_of(workload: Json) -> Json | None:
    """Return a label selector for the workload's pods, or None if it names no labels.

    A Job's own selector matches only one run, so the labels of its pod template are used instead.
    """
    spec = workload.get("spec") or {}
    if kind_named(str(workload.get("kind"))).is_batch:
        template = spec.get("jobTemplate", {}).get("spec", spec).get("template", {})
        labels = {k: v for k, v in template.get("metadata", {}).get("labels", {}).items() if k not in _PER_RUN_LABELS}
        return {"matchLabels": labels} if labels else None
    selector = spec.get("selector") or spec.get("template", {}).get("metadata", {}).get("labels")
    if not isinstance(selector, dict):
        return None
    return selector if selector.keys() <= {"matchLabels", "matchExpressions"} else {"matchLabels": selector}


def imported(vpa: Json, selector: Json) -> Imported:
    """Convert a VPA into a sizer with this selector, together with remarks on what behaves differently."""
    try:
        spec, remarks = _spec(as_json(vpa["spec"]), vpa["metadata"].get("annotations", {}))
        remarks += _unsupported_fields("", vpa, "apiVersion", "kind", "metadata", "spec", "status")
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise NotImportedError(f"its updatePolicy or resourcePolicy is not written as a {VPA_KIND}'s is") from error
    metadata = {key: vpa["metadata"][key] for key in ("name", "namespace") if vpa["metadata"].get(key)}
    sizer = {
        "apiVersion": f"{GROUP}/{VERSION}",
        "kind": KIND,
        "metadata": metadata,
        "spec": {"selector": selector, **spec},
    }
    if problem := spec_error({"selector": selector, **spec}):
        raise NotImportedError(problem)
    return Imported(sizer, list(dict.fromkeys(remarks)))


def _spec(written: Json, annotations: Json) -> tuple[Json, list[str]]:
    update, resources = dict(written.get("updatePolicy", {})), written.get("resourcePolicy", {})
    mode = _word(update.pop("updateMode", "Recreate"))
    if mode not in _MODES:
        raise NotImportedError(f"updateMode {mode} is none of {', '.join(_MODES)}")
    spec: dict[str, Any] = {"mode": _MODES[mode].value}
    if update.get("minReplicas") in (1, 2) and update.pop("minReplicas") == 1:
        spec["evictSoleReplica"] = True
    remarks = [
        *_unsupported_fields(
            "", written, "targetRef", "selector", "podLabelSelector", "updatePolicy", "resourcePolicy"
        ),
        *_unsupported_fields("updatePolicy.", update),
        *_unsupported_fields("resourcePolicy.", resources, "containerPolicies"),
    ]
    by_name: dict[str, _Policies] = {}
    for each in resources.get("containerPolicies", ()):
        if not isinstance(name := each.get("containerName"), str) or name in by_name:
            raise NotImportedError("each of its containerPolicies needs a containerName of its own")
        by_name[name] = _policies(each, f"container {name}: ", remarks)
    shared = by_name.pop("*", {resource: {} for resource in Resource})
    spec |= {resource.value: policy for resource, policy in shared.items() if policy}
    overrides = {name: _override(name, own, shared, remarks) for name, own in by_name.items()}
    for key, value in annotations.items():
        match = _INTEGER_CPU.fullmatch(key) if str(value).lower() == "true" else None
        if match and "managed" not in (override := overrides.setdefault(match[1], {"name": match[1]})):
            override.setdefault("cpu", {})["wholeCores"] = True
    return spec | (
        {"containers": kept} if (kept := [each for each in overrides.values() if len(each) > 1]) else {}
    ), remarks


def _policies(written: Json, subject: str, remarks: list[str]) -> _Policies:
    mode, values = _word(written.get("mode", "Auto")), written.get("controlledValues")
    if mode not in ("Auto", "Off") or values not in (None, "RequestsOnly", "RequestsAndLimits"):
        raise NotImportedError(f"{subject}mode is Auto or Off, and controlledValues RequestsOnly or RequestsAndLimits")
    if not isinstance(controlled := written.get("controlledResources", list(Resource)), list):
        raise NotImportedError(f"{subject}controlledResources is a list, such as [cpu, memory]")
    bounds = ("minAllowed", "maxAllowed")
    remarks += _unsupported_fields(
        subject, written, "containerName", "mode", "controlledResources", "controlledValues", *bounds
    )
    remarks += _unsupported_fields(f"{subject}controlledResources ", dict.fromkeys(controlled), *Resource)
    remarks += (
        text for key in bounds for text in _unsupported_fields(f"{subject}{key}.", written.get(key, {}), *Resource)
    )
    policies: _Policies = {}
    for resource in Resource:
        if mode == "Off" or resource not in controlled:
            policies[resource] = {"managed": False}
            continue
        policies[resource] = _bounds(written, resource, subject)
        if values == "RequestsOnly":
            policies[resource]["limitPolicy"] = "Keep"
            continue
        if values:
            remarks.append(
                f"{subject}limits stay as they are, not at the template's ratio. For a ratio, use limitPolicy Ratio."
            )
        if "maxAllowed" in policies[resource]:
            remarks.append(f"{subject}maxAllowed bounds the limit too, not only the request.")
    return policies


def _bounds(written: Json, resource: Resource, subject: str) -> dict[str, Any]:
    given = {
        key: str(written[key][resource]) for key in ("minAllowed", "maxAllowed") if resource in written.get(key, {})
    }
    try:
        amounts = {key: parse_quantity(text) for key, text in given.items()}
    except ValueError as error:
        raise NotImportedError(f"{subject}{error}") from error
    # To VPA, a `maxAllowed` of 0 means no maximum.
    smallest, maximum = parse_quantity(_SMALLEST_BOUND[resource]), amounts.get("maxAllowed") or None
    if maximum and maximum < smallest:
        raise NotImportedError(
            f"{subject}maxAllowed.{resource} {given['maxAllowed']} is under {_SMALLEST_BOUND[resource]}. "
            "Is its unit missing?"
        )
    if amounts.get("minAllowed", smallest) < smallest:
        given["minAllowed"] = _SMALLEST_BOUND[resource]
    if not maximum:
        given.pop("maxAllowed", None)
    elif maximum < parse_quantity(str(_DEFAULTS[resource]["minAllowed"])):
        given.setdefault("minAllowed", given["maxAllowed"])
    return given


def _override(name: str, own: _Policies, shared: _Policies, remarks: list[str]) -> dict[str, Any]:
    """Return the sizer's entry for one container.

    In VPA, a container's policy replaces the `*` policy. In a sizer it inherits from the shared policy, so each value
    that it would inherit is set back to its default.
    """
    if all(policy.get("managed") is False for policy in own.values()):
        return {"name": name, "managed": False}
    override: dict[str, Any] = {"name": name}
    for resource, policy in own.items():
        if policy.get("managed") is not False:
            policy = {key: value for key, value in _DEFAULTS[resource].items() if key in shared[resource]} | policy
            if policy.get("maxAllowed") == _DEFAULTS[resource]["maxAllowed"]:
                remarks.append(f"container {name}: maxAllowed {policy['maxAllowed']} stands for none.")
        override |= {resource.value: policy} if policy else {}
    return override


def _unsupported_fields(subject: str, written: Json, *known: str) -> Iterator[str]:
    """Yield a remark for each field that is not in `known`. Fail if it is a misspelt or misplaced VPA field."""
    for key in (key for key in written if key not in known):
        # Ignoring a misplaced `Off` would produce a sizer in a mode that evicts pods.
        if key not in _ALTERNATIVES and str(key).lower() in _VPA_FIELDS:
            raise NotImportedError(f"{subject}{key} is misspelt or in the wrong place")
        yield f"{subject}{key} has no equivalent." + (f" {_ALTERNATIVES[key]}." if key in _ALTERNATIVES else "")


def _word(value: object) -> str:
    """Return a mode as a string. YAML reads an unquoted `Off` as false."""
    return "Off" if value is False else str(value)
