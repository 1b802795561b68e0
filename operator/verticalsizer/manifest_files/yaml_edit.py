"""Edits values in YAML text in place, so that comments, layout and every other character stay as they are."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from yaml.nodes import MappingNode, ScalarNode

from verticalsizer.manifest_files.yaml_reader import Document

Changes = Mapping[str, "str | Changes | None"]  # None removes a key.


class Change(NamedTuple):
    """The changes to one mapping in one document of a file."""

    document: int
    path: Sequence[str | int]  # The keys and indexes that lead to the mapping.
    changes: Changes


class _Splice(NamedTuple):
    """Replaces the characters from `start` to `end` with `text`."""

    start: int
    end: int
    text: str


def edited(text: str, documents: Sequence[Document], changes: Sequence[Change]) -> str:
    """Return the text with the changes applied. `documents` is what the text parses to.

    The caller must check the result, because a YAML alias can make one edit take effect in several places.
    """
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    text = text.removeprefix(mark)
    editor = _Editor(text)
    splices: list[_Splice] = []
    for change in changes:
        node = documents[change.document].node
        for key in change.path:
            node = node.value[key] if isinstance(key, int) else _entries(node)[key][1]
        splices += editor.splices(node, change.changes)
    # Apply the splices from the end, so that offsets stay valid. If two of them add text at the same offset, the inner
    # mapping's was generated first, and its text must come first.
    for start, end, new in sorted(dict.fromkeys(splices), key=lambda splice: splice[:2])[::-1]:
        text = text[:start] + new + text[end:]
    return mark + text


def merged(value: Any, changes: Changes) -> dict[str, Any]:
    """Apply the changes to a parsed mapping. The result is what the edited text must parse to.

    A mapping that the changes leave empty is removed, except for the outermost one, `resources`.
    """
    result = dict(value or {})
    for key, change in changes.items():
        result[key] = merged(result.get(key), change) if isinstance(change, Mapping) else change
        if change is None or (result[key] == {} and key != "resources"):
            del result[key]
    return result


def _entries(node: Any) -> dict[str, tuple[Any, Any]]:
    return {key.value: (key, value) for key, value in node.value}


def _plain(node: Any) -> Any:
    return {key.value: _plain(value) for key, value in node.value} if isinstance(node, MappingNode) else node.value


class _Editor:
    def __init__(self, text: str) -> None:
        self._text = text
        self._newline = "\r\n" if "\r\n" in text else "\n"

    def splices(self, node: Any, changes: Changes) -> Iterator[_Splice]:
        entries, after = _entries(node), merged(_plain(node), changes)
        is_json = bool(node.flow_style and node.value and node.value[0][0].style == '"')
        if node.flow_style and (not entries or entries.keys() - after.keys()):
            yield _Splice(node.start_mark.index, node.end_mark.index, _flow(after, is_json))
            return
        for name in (name for name in changes if name in entries):
            (key, value), change = entries[name], changes[name]
            if name not in after:
                yield _Splice(key.start_mark.index - key.start_mark.column, self._line_end(value, past=True), "")
            elif isinstance(change, str):
                quote = value.style if value.style in ("'", '"') else ""
                yield _Splice(value.start_mark.index, value.end_mark.index, quote + change + quote)
            elif change and isinstance(value, MappingNode) and after[name] and (value.value or node.flow_style):
                yield from self.splices(value, change)
            else:  # The value was empty, or becomes empty.
                yield self._replacing(key, value, after[name], is_json if node.flow_style else None)
        added = {name: after[name] for name in after if name not in entries}
        if added and node.flow_style:
            end = node.value[-1][1].end_mark.index
            yield _Splice(end, end, f", {_flow(added, is_json)[1:-1]}")
        elif added:
            end = self._line_end(node, past=False)
            yield _Splice(end, end, self._block(added, node.value[0][0].start_mark.column))

    def _replacing(self, key: Any, value: Any, new: Mapping[str, Any], is_json: bool | None) -> _Splice:
        start = self._text.index(":", key.end_mark.index) + 1
        end = max(start, self._last_character(value)) if value.value or isinstance(value, MappingNode) else start
        if is_json is not None or not new:
            return _Splice(start, end, f" {_flow(new, bool(is_json))}")
        line_end = self._end_of_line(end)
        return _Splice(start, line_end, self._text[end:line_end] + self._block(new, key.start_mark.column + 2))

    def _block(self, values: Mapping[str, Any], indent: int) -> str:
        return "".join(
            f"{self._newline}{' ' * indent}{name}:"
            + (self._block(value, indent + 2) or " {}" if isinstance(value, Mapping) else f" {value}")
            for name, value in values.items()
        )

    def _last_character(self, node: Any) -> int:
        """Return the offset just past the node's content. A block's own end mark lies past the comments after it."""
        while not isinstance(node, ScalarNode) and not node.flow_style:
            key, node = node.value[-1] if isinstance(node, MappingNode) else (None, node.value[-1])
            if key and (node.start_mark.index < key.start_mark.index or node.start_mark.index == node.end_mark.index):
                return int(key.end_mark.index)  # The value is an alias, or is missing.
        return len(self._text[: node.end_mark.index].rstrip())

    def _line_end(self, node: Any, *, past: bool) -> int:
        end = self._end_of_line(self._last_character(node))
        return end + len(self._newline) if past else end

    def _end_of_line(self, index: int) -> int:
        found = self._text.find(self._newline, index)
        return len(self._text) if found < 0 else found


def _flow(values: Mapping[str, Any], is_json: bool) -> str:
    if is_json:
        return json.dumps(values)
    return "{" + ", ".join(f"{k}: {_flow(v, False) if isinstance(v, Mapping) else v}" for k, v in values.items()) + "}"
