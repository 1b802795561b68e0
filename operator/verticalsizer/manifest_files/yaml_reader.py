"""Reads YAML as kubectl does, and keeps the place of each value in the text.

libyaml does the parsing, and kubectl's parser is a port of it. We do not use PyYAML's loaders on top of it. They refuse
documents that kubectl takes, such as one with `0000-00-00` or an anchor that is defined twice, and they put no bound on
aliases or on nesting.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent, StreamEndEvent
from yaml.nodes import MappingNode, ScalarNode, SequenceNode

# Aliases may add this many characters to a text, or this multiple of its own length if that is more.
_MAX_ALIAS_GROWTH, _MAX_ALIAS_FACTOR = 2**20, 10
_MAX_DEPTH = 200
_STANDARD_TAG = "tag:yaml.org,2002:"
_WORDS = {
    spelling: value
    for words, value in (("y yes true on", True), ("n no false off", False), ("~ null", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_INTEGER = re.compile(
    r"[-+]?(?:(?P<octal>0[0-7]{1,22})|0|[1-9][0-9]{0,19}|0x[0-9a-f]{1,16}|0o[0-7]{1,22}|0b[01]{1,64})"
)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)(e[-+]?[0-9]+)?")
# JSON allows these in a string, and libyaml does not: the escape of half a surrogate pair, and some control characters.
_SURROGATE, _CONTROL = re.compile(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}"), re.compile("[\x7f-\x84\x86-\x9f\ufffe\uffff]")


class YamlError(Exception):
    def __init__(self, problem: str, mark: Any = None) -> None:
        super().__init__(f"line {mark.line + 1}: {problem}" if mark else problem)


class ComplexKeyError(YamlError):
    """A key is a mapping or a list. YAML allows that, and Kubernetes does not."""


class Doubt(NamedTuple):
    """Something that kubectl accepts, but that may not mean what its author intended."""

    offset: int
    message: str


class Document(NamedTuple):
    value: Any  # Made of the types of JSON. An alias is the same object as its anchor.
    node: Any  # PyYAML's tree of the same values, with their places in the text.
    doubts: list[Doubt]


def parse_documents(text: str) -> list[Document]:
    """Parse every document in the text. Offsets do not count a byte-order mark."""
    # Each stand-in is as long as what it replaces, so that offsets hold for the text that was given.
    text = _CONTROL.sub("\ufffd", _SURROGATE.sub(r"\\ufffd", text.removeprefix("\ufeff")))
    try:
        return list(_Composer(text).documents())
    except yaml.MarkedYAMLError as error:
        # libyaml puts the end of the text on a line of its own, which an editor does not show.
        line = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(text.splitlines()))
        raise YamlError(f"line {line}: {error.problem or error.context}") from error
    except yaml.YAMLError as error:
        raise YamlError("it is not valid YAML") from error


@lru_cache(maxsize=4096)
def plain_value(text: str) -> Any:
    """Return what kubectl makes of a value without quotes. For example, `no` is false, and a date stays text."""
    if text in _WORDS:
        return _WORDS[text]
    number = "" if text.startswith("_") else text.replace("_", "").lower()
    if integer := _INTEGER.fullmatch(number):
        return int(number, 8 if integer["octal"] else 0)
    return float(number) if _FLOAT.fullmatch(number) else text


class _Anchor(NamedTuple):
    value: Any
    node: Any
    length: int  # In characters, with the aliases inside it written out.
    height: int  # How many levels are nested inside it.


class _Composer:
    """Builds documents from the parser's events."""

    def __init__(self, text: str) -> None:
        self._next_event: Any = yaml.CSafeLoader(text).get_event
        self._growth, self._max_growth = 0, max(_MAX_ALIAS_GROWTH, _MAX_ALIAS_FACTOR * len(text))
        self._deepest = 0
        self._anchors: dict[str, _Anchor | None] = {}  # None until the anchor's value has ended.
        self._doubts: list[Doubt] = []

    def documents(self) -> Iterator[Document]:
        self._next_event()  # The start of the stream.
        while not isinstance(self._next_event(), StreamEndEvent):
            self._anchors, self._doubts = {}, []
            value, node = self._read(self._next_event(), 0)
            yield Document(value, node, self._doubts)
            self._next_event()  # The end of the document.

    def _read(self, event: Any, depth: int) -> tuple[Any, Any]:
        """Return the value that starts with this event, and its node."""
        if event.anchor is None:
            return self._read_value(event, depth)
        if isinstance(event, AliasEvent):
            return self._read_alias(event, depth)
        growth, deepest = self._growth, self._deepest
        self._anchors[event.anchor], self._deepest = None, depth
        value, node = self._read_value(event, depth)
        length = node.end_mark.index - node.start_mark.index + self._growth - growth
        self._anchors[event.anchor] = _Anchor(value, node, length, self._deepest - depth)
        self._deepest = max(self._deepest, deepest)
        return value, node

    def _read_alias(self, event: Any, depth: int) -> tuple[Any, Any]:
        if event.anchor not in self._anchors:
            raise YamlError(f"the alias *{event.anchor} has no anchor", event.start_mark)
        if not (anchor := self._anchors[event.anchor]):
            raise YamlError(f"the alias *{event.anchor} is inside the value that it stands for", event.start_mark)
        self._growth += anchor.length
        if self._growth > self._max_growth:
            problem = f"its aliases expand to more than {self._max_growth >> 20} MiB. Use fewer nested aliases"
            raise YamlError(problem, event.start_mark)
        self._reach(depth + anchor.height, event)
        return anchor.value, anchor.node

    def _read_value(self, event: Any, depth: int) -> tuple[Any, Any]:
        tag = event.tag
        if tag and tag != "!" and not tag.startswith(_STANDARD_TAG):
            self._doubt(event, f"the tag {tag} is unknown")
        if isinstance(event, ScalarEvent):
            is_text = not tag.endswith((":int", ":float", ":bool", ":null")) if tag else event.style
            node = ScalarNode(tag, event.value, event.start_mark, event.end_mark, event.style)  # type: ignore[arg-type]
            return event.value if is_text else plain_value(event.value), node
        self._reach(depth + 1, event)
        return (self._read_mapping if isinstance(event, MappingStartEvent) else self._read_list)(event, depth + 1)

    def _read_list(self, start: Any, depth: int) -> tuple[Any, Any]:
        values, nodes = [], []
        while not isinstance(event := self._next_event(), SequenceEndEvent):
            value, node = self._read(event, depth)
            values.append(value)
            nodes.append(node)
        return values, SequenceNode(start.tag, nodes, start.start_mark, event.end_mark, start.flow_style)  # type: ignore[arg-type]

    def _read_mapping(self, start: Any, depth: int) -> tuple[Any, Any]:
        values: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        nodes = []
        while not isinstance(event := self._next_event(), MappingEndEvent):
            _, key = self._read(event, depth)
            value, node = self._read(self._next_event(), depth)
            nodes.append((key, node))
            if not isinstance(key, ScalarNode):
                raise ComplexKeyError("a key is not plain text", event.start_mark)
            if key.value == "<<" and not key.style:
                for source in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise YamlError("only a mapping can be merged with <<", event.start_mark)
                    merged |= source
            else:
                if key.value in values:
                    self._doubt(event, f"the key {key.value} is repeated")
                values[key.value] = value
        node = MappingNode(start.tag, nodes, start.start_mark, event.end_mark, start.flow_style)  # type: ignore[arg-type]
        return merged | values if merged else values, node

    def _reach(self, depth: int, event: Any) -> None:
        self._deepest = max(self._deepest, depth)
        if depth > _MAX_DEPTH:
            raise YamlError(f"its values are nested more than {_MAX_DEPTH} levels deep", event.start_mark)

    def _doubt(self, event: Any, problem: str) -> None:
        self._doubts.append(Doubt(event.start_mark.index, f"line {event.start_mark.line + 1}: {problem}"))
