"""Reads YAML or JSON files as kubectl does, including files with several documents and List objects."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from verticalsizer.manifest_files.yaml_reader import ComplexKeyError, Document, YamlError, parse_documents

_MAX_FILE_BYTES = 20 * 2**20
_SUFFIXES = (".yaml", ".yml", ".json")


class Manifest(NamedTuple):
    """One object in a file."""

    body: dict[str, Any]
    document: int  # The index of its document.
    path: tuple[str | int, ...]  # Where it is in that document, if that is a List.
    doubt: str  # Says where it has a repeated key or an unknown tag. That matters only in an object that we use.


class FileError(Exception):
    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(f"{path}: {problem}")


class UnsafeError(FileError):
    """The file may be valid, but we cannot edit it safely."""


def files_under(path: Path) -> list[Path]:
    """Return the YAML and JSON files under a directory, except hidden ones. Any other path is returned as it is."""
    if not path.is_dir():
        return [path]
    found = (each for each in path.rglob("*") if each.suffix.lower() in _SUFFIXES and each.is_file())
    return sorted(each for each in found if not any(part.startswith(".") for part in each.relative_to(path).parts))


def read_text(path: Path) -> str:
    """Return a file's text, keeping its line endings and any byte-order mark. The path `-` means standard input."""
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            content = file.read(_MAX_FILE_BYTES + 1)
        if len(content) > _MAX_FILE_BYTES:
            raise FileError(path, f"it is larger than {_MAX_FILE_BYTES >> 20} MiB")
        return content.decode()
    except OSError as error:
        raise FileError(path, error.strerror or "it cannot be read") from error
    except UnicodeDecodeError as error:
        raise FileError(path, "it is not UTF-8 text. Save it as UTF-8") from error


def load_documents(path: Path, text: str) -> list[Document]:
    """Parse every YAML document in the text. `path` is used only in error messages."""
    try:
        return parse_documents(text)
    except YamlError as error:
        raise (UnsafeError if isinstance(error, ComplexKeyError) else FileError)(path, str(error)) from error


def manifests_in(documents: Sequence[Document]) -> Iterator[Manifest]:
    """Yield each document that is a mapping, or its items if it is a List."""
    for index, (value, node, doubts) in enumerate(documents):
        if not isinstance(value, dict):
            continue
        if not (str(value.get("kind")).endswith("List") and isinstance(value.get("items"), list)):
            yield Manifest(value, index, (), doubts[0].message if doubts else "")
            continue
        item_nodes = {key.value: each.value for key, each in node.value}.get("items")
        for number, item in enumerate(value["items"]):
            if isinstance(item, dict):
                own = item_nodes[number] if item_nodes else node
                inside = (each.message for each in doubts if own.start_mark.index <= each.offset < own.end_mark.index)
                yield Manifest(item, index, ("items", number), next(inside, ""))


def read_objects(path: Path, strict_kind: str) -> Iterator[dict[str, Any]]:
    """Yield the objects in a file. One of `strict_kind` is refused if it has a repeated key or an unknown tag."""
    for manifest in manifests_in(load_documents(path, read_text(path))):
        if manifest.doubt and manifest.body.get("kind") == strict_kind:
            raise FileError(path, manifest.doubt)
        yield manifest.body
