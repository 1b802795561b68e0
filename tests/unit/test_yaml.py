"""Tests that YAML is read and written as kubectl does, and that no small file can exhaust a reader."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from verticalsizer.cli.import_vpa.sources import Sources
from verticalsizer.manifest_files.documents import FileError, UnsafeError
from verticalsizer.manifest_files.sizers import read_sizers
from verticalsizer.manifest_files.workloads import edit_of
from verticalsizer.manifest_files.yaml_reader import parse_documents
from verticalsizer.manifest_files.yaml_writer import as_yaml


def nested_aliases(first, template):
    return f"a0: &a0 {first}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {template % ', '.join([f'*a{n}'] * 9)}\n" for n in range(9)
    )


READERS = {
    "sizers": read_sizers,
    "export": lambda path: edit_of(path, {}),
    "import-vpa": lambda path: Sources([path], lambda: None, None),
}
REFUSED = {
    "nested aliases": (nested_aliases("x", "[%s]"), "its aliases expand to more than 1 MiB"),
    "nested merge keys": (nested_aliases("{k: v}", "{<<: [%s]}"), "its aliases expand to more than 1 MiB"),
    "a cyclic alias": ("spec: &a {selector: *a}", r"the alias \*a is inside the value"),
    "a cyclic merge": ("spec: &a {<<: *a}", r"the alias \*a is inside the value"),
    "an alias with no anchor": ("spec: *a", r"the alias \*a has no anchor"),
    "deep nesting": ("spec:\n" + "- " * 5000, "its values are nested more than 200"),
    "deep nesting through aliases": (
        f"a: &a {'[' * 150}{']' * 150}\nb: {'[' * 150}*a{']' * 150}",
        "its values are nested more than 200",
    ),
}


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
@pytest.mark.parametrize(("text", "words"), REFUSED.values(), ids=REFUSED)
def test_each_reader_refuses_a_file_that_has_no_bounds(tmp_path, read, text, words):
    (path := tmp_path / "bad.yaml").write_text(f"kind: VerticalSizer\nmetadata: {{name: a}}\n{text}\n")
    with pytest.raises(FileError, match=rf"bad\.yaml: line \d+: {words}") as error:
        read(path)
    assert not isinstance(error.value, UnsafeError)


VALUES = {
    "[no, On, y, ~, '', 'no']": [False, True, True, None, "", "no"],
    "[010, 089, 0o10, 0x1F, 1_000, -5, 1e3, .5]": [8, 89.0, 8, 31, 1000, -5, 1000.0, 0.5],
    "[0000-00-00, 2026-03-01, =, 1:30, 0x_, 100m, !!str 1]": [
        "0000-00-00",
        "2026-03-01",
        "=",
        "1:30",
        "0x_",
        "100m",
        "1",
    ],
    "[&a {x: 1}, *a]": [{"x": 1}, {"x": 1}],
    "[&a {x: 1, z: 1}, {<<: *a, x: 2}]": [{"x": 1, "z": 1}, {"x": 2, "z": 1}],
    "{<<: [{x: 1}, {x: 2, z: 2}]}": {"x": 1, "z": 2},
    "{x: 1, x: 2}": {"x": 2},
}


@pytest.mark.parametrize(("text", "expected"), VALUES.items(), ids=VALUES)
def test_values_are_read_as_kubectl_reads_them(text, expected):
    (document,) = parse_documents(text)
    assert repr(document.value) == repr(expected)


def test_a_repeated_key_is_refused_only_in_a_sizer(tmp_path):
    sizer = "kind: VerticalSizer\nmetadata: {name: a}\nspec: {selector: {}}\n"
    (path := tmp_path / "sizer.yaml").write_text(f"{sizer}---\nkind: ConfigMap\ndata: {{a: x, a: z}}\n")
    assert len(read_sizers(path)) == 1
    path.write_text(f"{sizer}spec: {{}}\n")
    with pytest.raises(FileError, match="line 4: the key spec is repeated"):
        read_sizers(path)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("0189.eExob_-+:=<yYnN~ü", max_size=5)))
def test_text_that_is_written_is_read_back_as_text(texts):
    assert [document.value for document in parse_documents(as_yaml([texts, texts]))] == [texts, texts]
