"""Writes YAML that kubectl reads back as the same values."""

from collections.abc import Iterable
from typing import Any

import yaml

from verticalsizer.manifest_files.yaml_reader import plain_value


class _Dumper(yaml.CSafeDumper):
    """Also quotes the strings that PyYAML takes for text and kubectl does not, such as `y` and `1e3`."""


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, None if plain_value(text) == text else "'")


_Dumper.add_representer(str, _represent_text)


def as_yaml(documents: Iterable[Any]) -> str:
    return str(yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True))
