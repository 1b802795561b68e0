"""Reads YAML or JSON files as kubectl does, including files with several documents and List objects."""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import ConstructorError, DuplicateKeyError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.resolver import VersionedResolver

_MAX_FILE_BYTES = 20 * 2**20
_SUFFIXES = (".yaml", ".yml", ".json")


class _Yaml11(VersionedResolver):
    """Resolves scalars by the rules of YAML 1.1, as kubectl does. For example, `no` is false."""

    processing_version = (1, 1)


class _EqualsAsText(SafeConstructor):
    """Reads a bare `=` as a string, as kubectl does."""


_EqualsAsText.add_constructor("tag:yaml.org,2002:value", SafeConstructor.construct_yaml_str)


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


def load_documents(path: Path, text: str) -> list[Any]:
    """Parse every YAML document in the text. `path` is used only in error messages."""
    try:
        # ruamel.yaml warns about values that YAML 1.2 would read differently.
        with warnings.catch_warnings(action="ignore"):
            return list(yaml_as_kubectl().load_all(text.removeprefix("\ufeff")))
    except MarkedYAMLError as error:
        where = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        kind = UnsafeError if isinstance(error, ConstructorError | DuplicateKeyError) else FileError
        raise kind(path, f"{where}{error.problem or error.context}") from error
    except (YAMLError, TypeError, ValueError, RecursionError) as error:
        raise FileError(path, "it is not valid YAML") from error


def yaml_as_kubectl() -> YAML:
    """Return a YAML reader and writer that interprets values as kubectl does."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Resolver, yaml.Constructor = _Yaml11, _EqualsAsText
    yaml.default_flow_style = yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    return yaml


def objects_in(document: Any) -> Iterator[tuple[tuple[str | int, ...], dict[str, Any]]]:
    """Yield the document itself, or each item if it is a List, together with its path in the document."""
    if not isinstance(document, dict):
        return
    if str(document.get("kind")).endswith("List") and isinstance(document.get("items"), list):
        yield from ((("items", index), item) for index, item in enumerate(document["items"]) if isinstance(item, dict))
    else:
        yield (), document
