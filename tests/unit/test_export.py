"""Tests writing targets into manifests, in the styles that people really use."""

import json
import textwrap

import pytest

from tests.support import manifests as m
from verticalsizer.api.sizer import Sizer
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.sizes import DIMENSIONS, Slot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.manifest_files.documents import FileError, UnsafeError
from verticalsizer.manifest_files.sizers import read_sizers
from verticalsizer.manifest_files.workloads import Edit, Target, by_name, edit_of, write_all

HEAD = """\
# The shop's front end
apiVersion: apps/v1
kind:   Deployment
metadata: {name: web}
spec:
  template:
    spec:
      containers:
"""


def target(cpu="230m", memory="115Mi/200Mi", namespace="shop"):
    sizes = Pod.parse(m.pod("web", m.container("app", cpu, memory))).sizes
    slots = [Slot("app", *dimension) for dimension in DIMENSIONS]
    return Target(namespace, Ref("Deployment", "web"), {slot: sizes.get(slot) for slot in slots}, None)


def manifest(containers):
    return HEAD + textwrap.indent(textwrap.dedent(containers).lstrip("\n"), " " * 6)


def exported(tmp_path, text, *targets):
    (path := tmp_path / "web.yaml").write_bytes(text.encode())
    return edit_of(path, by_name(targets or [target()])).after


EDITS = {
    "values change where they stand": (
        """
        - name: app   # ours
          resources:
              limits: {memory: "1Gi", ephemeral-storage: 1Gi}
              # from the load test
              requests:
                  memory: '512Mi'  # generous
                  cpu: 1
        """,
        """
        - name: app   # ours
          resources:
              limits: {memory: "200Mi", ephemeral-storage: 1Gi}
              # from the load test
              requests:
                  memory: '115Mi'  # generous
                  cpu: 230m
        """,
    ),
    "resources are added after the last field": (
        """
        - name: app
          args:
          - |
            run

        # the proxy
        - name: proxy
        """,
        """
        - name: app
          args:
          - |
            run
          resources:
            requests:
              cpu: 230m
              memory: 115Mi
            limits:
              memory: 200Mi

        # the proxy
        - name: proxy
        """,
    ),
    "an empty mapping is filled": (
        "- name: app\n  resources: {}  # to do\n  image: web\n",
        "- name: app\n  resources:  # to do\n    requests:\n      cpu: 230m\n      memory: 115Mi\n"
        "    limits:\n      memory: 200Mi\n  image: web\n",
    ),
    "so is a key with no value": (
        "- name: app\n  resources:\n    requests:\n    limits: {memory: 200Mi}\n",
        "- name: app\n  resources:\n    requests:\n      cpu: 230m\n      memory: 115Mi\n    limits: {memory: 200Mi}\n",
    ),
    "an inner and an outer addition at one place": (
        "- name: app\n  resources:\n    requests:\n      cpu: 1",
        "- name: app\n  resources:\n    requests:\n      cpu: 230m\n      memory: 115Mi\n"
        "    limits:\n      memory: 200Mi",
    ),
    "a limit is removed": (
        "- name: app\n  resources:\n    requests: {cpu: 0.23}\n    limits:\n      cpu: 1\n      memory: 1Gi\n",
        "- name: app\n  resources:\n    requests: {cpu: 0.23, memory: 115Mi}\n    limits:\n      memory: 200Mi\n",
    ),
    "on one line": (
        "- {name: app, image: web}\n",
        "- {name: app, image: web, resources: {requests: {cpu: 230m, memory: 115Mi}, limits: {memory: 200Mi}}}\n",
    ),
    "a size within the dead band stays": (
        "- {name: app, resources: {requests: {cpu: 240m, memory: 120M}, limits: {memory: 0.2Gi}}}\n",
    )
    * 2,
}
OTHER = "kind: ConfigMap\ndata: {text: '{{ .Name }} ünï', on: 1.50}\n"
SAVED_AS = {
    "plain": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "a byte-order mark": lambda text: "\ufeff" + text,
    "several documents": lambda text: f"---\n{OTHER}---\n# nothing\n---\n{text}",
    "a List": lambda text: "kind: List\nitems:\n-\n" + textwrap.indent(text, "  "),
}


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize(("before", "after"), EDITS.values(), ids=EDITS)
def test_only_resources_change(tmp_path, before, after, saved):
    assert exported(tmp_path, saved(manifest(before))) == saved(manifest(after))
    assert exported(tmp_path, saved(manifest(after))) == saved(manifest(after))


def test_best_effort_empties_the_resources(tmp_path):
    before = manifest("- name: app\n  resources:\n    requests:\n      cpu: 1\n  image: web\n")
    assert exported(tmp_path, before, target(None, None)) == manifest("- name: app\n  resources: {}\n  image: web\n")


def test_json_stays_json(tmp_path):
    after = json.loads(exported(tmp_path, json.dumps(m.deployment("web", m.container("app", None, "1Gi")), indent=2)))
    assert after == m.deployment("web", m.container("app", "230m", "115Mi/200Mi"))


UNSAFE = {
    "a Helm template": "- name: app\n  resources:\n    {{- toYaml .Values.resources | nindent 12 }}\n",
    "a quoted placeholder": "- name: app\n  resources: {requests: {cpu: '${CPU}'}}\n",
    "an anchor": "- name: app\n  resources: &r {requests: {cpu: 1}}\n- name: b\n  resources: *r\n",
    "an alias": "- name: b\n  resources: &r {requests: {cpu: 1}}\n- name: app\n  resources: *r\n",
}


@pytest.mark.parametrize("containers", UNSAFE.values(), ids=UNSAFE)
def test_what_cannot_be_edited_safely_is_named(tmp_path, containers):
    with pytest.raises(UnsafeError, match=r"web\.yaml"):
        exported(tmp_path, manifest(containers))


def test_a_malformed_or_ambiguous_file_is_an_error(tmp_path):
    with pytest.raises(FileError, match=r"web\.yaml: line 10"):
        exported(tmp_path, manifest("- name: app\n   image: web\n"))
    with pytest.raises(FileError, match="Choose one with -n"):
        exported(tmp_path, manifest("- name: app\n"), target(), target(namespace="other"))


def test_a_failed_write_leaves_every_file_as_it_was(tmp_path):
    (first := tmp_path / "a.yaml").write_text("old")
    with pytest.raises(FileError, match="No file was changed"):
        write_all([Edit(first, "old", "new", ()), Edit(tmp_path / "gone/b.yaml", "old", "new", ())])
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.yaml", "old")]


SIZER = "kind: VerticalSizer\nmetadata: {name: a}\nspec:\n  selector: {}\n"


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
def test_a_sizer_file_is_read_however_it_was_saved(tmp_path, saved):
    text = SIZER + "  ignoreBefore: 2026-03-01T09:00:00Z\n  suspend: no\n  memory:\n  cpu: {maxAllowed: 0.5}\n"
    (path := tmp_path / "sizer.yaml").write_bytes(saved(text).encode())
    (body,) = read_sizers(path)
    assert body["spec"] == {
        "selector": {},
        "ignoreBefore": "2026-03-01T09:00:00Z",
        "suspend": False,
        "cpu": {"maxAllowed": 0.5},
    }


WRONG = {
    "cpu: {percentile: 101}": "spec.cpu.percentile: it should be less than or equal to 100, not 101",
    "cpu: {padding: 10}": "spec.cpu.padding: there is no such field",
    "memory: {minAllowed: 1K}": "spec.memory.minAllowed: '1K'",
    "memory: {minAllowed: 512m}": "512m",
    "cpu: {maxAllowed: 100Mi}": "100Mi",
    "cpu: {maxAllowed: [1]}": "not a quantity",
    "minHistory: 1 day": "spec.minHistory: '1 day' is not a duration",
    "cpu: {minAllowed: 500}": "spec.cpu.minAllowed: 500 means 500 cores. Write 500m",
    "memory: {maxAllowed: 2GB}": "spec.memory.maxAllowed: '2GB' is not a quantity such as",
    "cpu: {padding_percent: 10}": "there is no such field",
    "suspend: maybe": "spec.suspend: it should be a valid boolean, not 'maybe'",
    "containers: [{name: App}]": r"spec.containers\[App\].name: 'App' is not a valid name",
    "containers: [{cpu: {}}]": r"spec.containers\[0\].name: it is required",
    "containers: app": "spec.containers: it should be a valid array",
    "cpu: {window: 100d}": "at most 90d",
    "cpu: {limitPolicy: Ratio}": "limitPercent",
    "ignoreBefore: last Tuesday": "is not a time",
}


@pytest.mark.parametrize(("line", "words"), WRONG.items(), ids=WRONG)
def test_a_wrong_sizer_file_names_the_cause(tmp_path, line, words):
    (path := tmp_path / "sizer.yaml").write_text(f"{SIZER}  {line}\n")
    with pytest.raises(FileError, match=words):
        read_sizers(path)


def test_a_limit_that_only_git_has_stays(tmp_path):
    in_cluster = target()._replace(template=Pod.parse(m.pod("web", m.container("app", "1", "1Gi/1Gi"))))
    text = manifest("- name: app\n  resources: {requests: {cpu: 1, memory: 1Gi}, limits: {cpu: 4, memory: 1Gi}}\n")
    assert "{cpu: 230m, memory: 115Mi}, limits: {cpu: 4, memory: 200Mi}" in exported(tmp_path, text, in_cluster)


@pytest.mark.parametrize(
    "text", [manifest("- name: other\n"), HEAD.partition("  template")[0] + "  replicas: 3\n", "matchType: =\n"]
)
def test_a_file_with_none_of_the_containers_is_not_taken_for_the_workloads_home(tmp_path, text):
    (path := tmp_path / "web.yaml").write_text(text)
    assert edit_of(path, by_name([target()])) == Edit(path, text, text, [])


@pytest.mark.parametrize("text", ["site_url: !ENV URL\n", "labels: {a: 1, a: 2}\n"])
def test_yaml_that_only_another_tool_reads_is_left_alone(tmp_path, text):
    with pytest.raises(UnsafeError, match="line 1"):
        exported(tmp_path, text)


ODD_BUT_VALID = {
    "dates that do not exist": "data: {a: 0000-00-00, b: 2024-02-30, c: 2024-01-01 25:00:00}",
    "signs with a meaning in YAML 1.1": "data: {a: =, b: <<, =: c}",
    "odd numbers": f"data: {{a: 089, b: 0x_, c: 0b_, d: 1:61, e: ._, f: .nan, g: {'9' * 5000}}}",
    "keys that are not text": "data: {1: a, 2024-01-01: b, yes: c, 1.5: d}",
    "a repeated key": "data: {a: x, a: z}",
    "a repeated anchor": "data: {a: &x 1, b: &x 2, c: *x}",
    "two merge keys": "data: {<<: {a: x}, <<: {b: z}}",
    "tags": "data: {a: !Ref x, b: !!binary aGk=, c: !!str 1}",
    "a tab after a value": "data:\n  a: b\t# c",
}


@pytest.mark.parametrize("other", ODD_BUT_VALID.values(), ids=ODD_BUT_VALID)
@pytest.mark.parametrize("is_list", [False, True])
def test_an_unrelated_document_does_not_stop_the_edit(tmp_path, other, is_list):
    def together(containers):
        parts = (f"kind: ConfigMap\n{other}\n", manifest(containers))
        items = "".join("-\n" + textwrap.indent(part, "  ") for part in parts)
        return f"kind: List\nitems:\n{items}" if is_list else "---\n".join(parts)

    before, after = EDITS["values change where they stand"]
    assert exported(tmp_path, together(before)) == together(after)


def test_json_keeps_the_escapes_that_yaml_lacks(tmp_path):
    def text(cpu):
        return json.dumps(
            {"note": "\U0001f600"} | m.deployment("web", m.container("app", cpu, "115Mi/200Mi")), indent="\t"
        )

    assert exported(tmp_path, text("1")) == text("230m")


def test_a_repeated_key_in_the_workload_is_named(tmp_path):
    with pytest.raises(UnsafeError, match="line 11: the key resources is repeated"):
        exported(tmp_path, manifest("- name: app\n  resources: {}\n  resources: {}\n"))


def test_a_value_that_is_raised_in_git_and_not_applied_yet_stays(tmp_path):
    applied = Pod.parse(m.pod("web", m.container("app", "1", "256Mi/512Mi")))
    text = manifest("- {name: app, resources: {requests: {cpu: 1, memory: 256Mi}, limits: {memory: 2Gi}}}\n")
    after = exported(tmp_path, text, target(memory="115Mi/512Mi")._replace(template=applied))
    assert "{requests: {cpu: 230m, memory: 115Mi}, limits: {memory: 2Gi}}" in after


def test_a_whole_number_may_be_written_with_a_decimal_point(tmp_path):
    (path := tmp_path / "sizer.yaml").write_text(f"{SIZER}  cpu: {{paddingPercent: 20.0}}\n")
    assert Sizer.parse(read_sizers(path)[0]).spec.cpu.padding_percent == 20
