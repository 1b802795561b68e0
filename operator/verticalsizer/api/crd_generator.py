"""Generates the four CustomResourceDefinitions from the pydantic models. `make manifests` writes them to `crds/`."""

from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import BaseModel

from verticalsizer.api.sizer import CLUSTER_KIND, GROUP, KIND, REPORT_KIND, VERSION
from verticalsizer.api.slice import SLICE_KIND
from verticalsizer.api.spec import ClusterSizerSpec, SizerSpec
from verticalsizer.api.spec_field_types import SpecModel
from verticalsizer.api.status import ClusterSizerStatus, SizerStatus, SliceContent
from verticalsizer.api.status_stored import GuardState
from verticalsizer.kube.sizes import Json


def custom_resource_definitions(guard_states: Iterable[type[GuardState]]) -> list[Json]:
    """`guard_states` are the models that together make up `status.workloads[].guards`."""
    spec = _schema(SizerSpec) | {"description": "Which pods to size, and how."}
    status, slice_ = _schema(SizerStatus), _schema(SliceContent)
    guards = {name: schema for state in guard_states for name, schema in _schema(state)["properties"].items()}
    for schema, entries in ((status, "workloads"), (status, "formerWorkloads"), (slice_, "workloads")):
        fields = schema["properties"][entries]["items"]["properties"]
        fields["guards"] = {"description": fields["guards"]["description"], "type": "object", "properties": guards}

    counts = [_column(name.title(), f".status.{name}", "integer") for name in ("namespaces", "workloads", "pods")]
    return [
        _sizer_definition(
            KIND,
            "vsz",
            "Sizes the pods that it selects to a percentile of their usage plus padding, inside their QoS class and "
            "their quota.",
            spec,
            status,
        ),
        _sizer_definition(
            CLUSTER_KIND,
            "cvsz",
            "Sizes pods in every namespace that it selects, but for those that a namespace's own sizer selects.",
            spec | _schema(ClusterSizerSpec),
            _schema(ClusterSizerStatus),
            scope="Cluster",
            extra_columns=counts,
        ),
        _sizer_definition(
            REPORT_KIND,
            "vszr",
            "What a ClusterVerticalSizer of this name does in this namespace. The operator keeps it.",
            spec | {"description": "A copy of the cluster sizer's.", "x-kubernetes-map-type": "atomic"},
            status,
        ),
        _slice_definition(slice_),
    ]


def _slice_definition(schema: Json) -> Json:
    description = "Workload entries that do not fit in the status of a sizer or a report. The operator keeps it."
    columns = [
        _column("Sizer", ".metadata.ownerReferences[0].name"),
        _column("Sizer-Kind", ".metadata.ownerReferences[0].kind"),
        _column("Index", ".index", "integer"),
        _column("Age", ".metadata.creationTimestamp", "date"),
    ]
    version = {
        "additionalPrinterColumns": columns,
        "schema": {"openAPIV3Schema": {"description": description, **schema}},
    }
    return _definition(SLICE_KIND, "vszs", "Namespaced", version)


def _sizer_definition(
    kind: str,
    short_name: str,
    description: str,
    spec: Json,
    status: Json,
    scope: str = "Namespaced",
    extra_columns: Sequence[Json] = (),
) -> Json:
    wide_only = {"priority": 1}
    columns = [
        _column("Mode", ".spec.mode"),
        *extra_columns,
        _condition_column("Ready", "Ready", "status"),
        _condition_column("Sized", "Sized", "status"),
        _condition_column("Reason", "Sized", "reason"),
        _condition_column("Quota-Limited", "QuotaLimited", "status"),
        _column("Age", ".metadata.creationTimestamp", "date"),
        _column("QoS", ".spec.qosClass") | wide_only,
        _condition_column("QoS-Satisfied", "QoSSatisfied", "status") | wide_only,
        _condition_column("History", "RecommendationAvailable", "reason") | wide_only,
        _condition_column("Message", "Sized", "message") | wide_only,
    ]
    properties = {"spec": spec, "status": {"description": "What the operator found and decided.", **status}}
    schema = {"description": description, "type": "object", "required": ["spec"], "properties": properties}
    version = {
        "subresources": {"status": {}},
        "additionalPrinterColumns": columns,
        "schema": {"openAPIV3Schema": schema},
    }
    return _definition(kind, short_name, scope, version)


def _definition(kind: str, short_name: str, scope: str, version: Json) -> Json:
    plural = f"{kind.lower()}s"
    version = {"name": VERSION, "served": True, "storage": True, **version}
    names = {"kind": kind, "plural": plural, "singular": kind.lower(), "shortNames": [short_name]}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{GROUP}"},
        "spec": {"group": GROUP, "scope": scope, "names": names, "versions": [version]},
    }


def _column(name: str, json_path: str, type_: str = "string") -> dict[str, Any]:
    return {"name": name, "type": type_, "jsonPath": json_path}


def _condition_column(name: str, condition: str, field_name: str) -> dict[str, Any]:
    return _column(name, f'.status.conditions[?(@.type=="{condition}")].{field_name}')


def _schema(model: type[BaseModel]) -> dict[str, Any]:
    """Turn a model's JSON Schema into the structural schema that Kubernetes requires."""
    root = model.model_json_schema()
    models = root.pop("$defs", {})
    # The API server fills in the defaults of a spec. A status must come back as it was written.
    has_defaults = issubclass(model, SpecModel)

    def without_docstring(schema: Json) -> dict[str, Any]:
        """A class's docstring is for developers. Users get the description of the field."""
        return {key: value for key, value in schema.items() if key != "description"}

    def convert(schema: Json) -> dict[str, Any]:
        result = {key: value for key, value in schema.items() if key != "title"}
        if result.get("default") is None or not has_defaults:
            result.pop("default", None)
        if "anyOf" in result:  # An optional field. In Kubernetes it is absent, never null.
            (present,) = (option for option in result.pop("anyOf") if option != {"type": "null"})
            return convert(present) | result
        if "$ref" in result:
            return convert(without_docstring(models[result.pop("$ref").rpartition("/")[2]])) | result
        if "items" in result:
            result["items"] = convert(result["items"])
        if "properties" in result:
            result["properties"] = {name: convert(each) for name, each in result.pop("properties").items()}
        return result

    return convert(without_docstring(root))
