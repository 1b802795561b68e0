"""Reads VerticalSizers from files. They are checked against our own models, since the cluster may have no CRD."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from verticalsizer.api.sizer import KIND
from verticalsizer.api.spec import SizerSpec, describe_error
from verticalsizer.kube.sizes import Json
from verticalsizer.manifest_files.documents import FileError, files_under, read_objects


def read_sizers(path: Path) -> list[Json]:
    bodies = [
        _checked(file, as_json(body))
        for file in files_under(path)
        for body in read_objects(file, KIND)
        if body.get("kind") == KIND
    ]
    if not bodies:
        raise FileError(path, f"it holds no {KIND}")
    return bodies


def as_json(value: Any) -> Any:
    """Convert parsed YAML as kubectl does: a key with no value is left out, and 15.0 is 15."""
    if isinstance(value, dict):
        return {key: as_json(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return [as_json(each) for each in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def spec_error(spec: Json) -> str:
    """Return what `kubectl apply` would refuse in a spec, or an empty string. That includes unknown fields."""
    try:
        SizerSpec.model_validate_json(json.dumps(spec), strict=True, extra="forbid")
    except ValidationError as error:
        return describe_error(error, spec)
    return ""


def _checked(path: Path, body: dict[str, Any]) -> Json:
    metadata = body.get("metadata")
    if not isinstance(metadata, dict) or not isinstance(metadata.get("name"), str):
        raise FileError(path, f"a {KIND} has no metadata.name")
    if problem := spec_error(body.get("spec", {})):
        raise FileError(path, f"{KIND} {metadata['name']}: {problem}")
    return {"metadata": {key: metadata[key] for key in ("name", "namespace") if key in metadata}, "spec": body["spec"]}
