"""VerticalSizers from files, checked against the CRD's own schema, as there may be no CRD in the cluster."""

import datetime
import functools
from importlib.resources import files
from pathlib import Path
from typing import Any

from jsonschema import Draft7Validator
from jsonschema.exceptions import best_match
from ruamel.yaml import YAML

from verticalsizer.manifests.documents import FileError, files_under, load_documents, objects_in, read_text
from verticalsizer.model.sizer import KIND, Sizer
from verticalsizer.model.sizes import Json


def read_sizers(path: Path) -> list[Json]:
    bodies = [
        _checked(file, as_json(body))
        for file in files_under(path)
        for document in load_documents(file, read_text(file))
        for _, body in objects_in(document)
        if body.get("kind") == KIND
    ]
    if not bodies:
        raise FileError(path, f"it holds no {KIND}")
    return bodies


def as_json(value: Any) -> Any:
    """As the API server takes it: a key with no value is not there, and a time is text."""
    if isinstance(value, dict):
        return {key: as_json(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return [as_json(each) for each in value]
    return value.isoformat() if isinstance(value, datetime.date) else value


def _checked(path: Path, body: dict[str, Any]) -> Json:
    metadata = body.get("metadata")
    if not isinstance(metadata, dict) or not isinstance(metadata.get("name"), str):
        raise FileError(path, f"a {KIND} has no metadata.name")
    if problem := problem_of(body):
        raise FileError(path, f"{KIND} {metadata['name']}: {problem}")
    return {"metadata": {key: metadata[key] for key in ("name", "namespace") if key in metadata}, "spec": body["spec"]}


def problem_of(body: Json) -> str:
    if error := best_match(_validator().iter_errors({"spec": body.get("spec", {})})):
        problem = f"{error.json_path.removeprefix('$.')}: {error.message.partition(' does not match ')[0]}"
        about = error.schema.get("description", "") if isinstance(error.schema, dict) else ""
        return f"{problem} is not in this field's form. {about}".strip() if error.validator == "pattern" else problem
    return Sizer.parse({"metadata": {"name": body["metadata"]["name"]}, "spec": body["spec"]}).problem


@functools.cache
def _validator() -> Draft7Validator:
    crd = YAML(typ="safe").load(files(__package__).joinpath("crd.yaml").read_text())
    return Draft7Validator(_closed(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]))


def _closed(schema: dict[str, Any]) -> dict[str, Any]:
    """kubectl refuses a field that the schema does not have."""
    closed = dict(schema)
    if "properties" in schema:
        closed |= {
            "properties": {k: _closed(v) for k, v in schema["properties"].items()},
            "additionalProperties": False,
        }
    if "items" in schema:
        closed["items"] = _closed(schema["items"])
    return closed
