"""Writes targets into workloads' manifests, or into a Kustomize patch."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from verticalsizer.kube.pod import Pod, Role
from verticalsizer.kube.quantity import format_quantity
from verticalsizer.kube.sizes import (
    DIMENSIONS,
    Json,
    Side,
    Sizes,
    Slot,
    of_container,
    parse_resources,
    with_implied_requests,
)
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.manifest_files.documents import FileError, UnsafeError, load_documents, manifests_in, read_text
from verticalsizer.manifest_files.yaml_edit import Change, Changes, edited, merged
from verticalsizer.manifest_files.yaml_reader import Document
from verticalsizer.recommender.dead_band import is_within_dead_band


class Target(NamedTuple):
    """The sizes to export for one workload."""

    namespace: str
    workload: Ref
    sizes: Mapping[Slot, int | None]  # The values that we manage. None means that the value must not be set.
    template: Pod | None  # The workload's pod template as it is in the cluster.


TargetsByName = Mapping[Ref, Sequence[Target]]  # Several namespaces may have a workload of one name.


class Edit(NamedTuple):
    """The text of one file before and after the export."""

    path: Path
    before: str
    after: str
    targets: Sequence[Target]  # The targets whose workloads are in this file.


def patch_for(target: Target, *, always: bool, with_namespace: bool = True) -> Json | None:
    """Return a strategic merge patch that sets the target's sizes.

    Return None for a kind that Kustomize cannot merge, or if nothing differs. With `always`, containers that are
    already at their target are included too.
    """
    kind = target.workload.traits
    if not target.template or not kind.has_mutable_template:
        return None
    body: dict[str, Any] = {}
    for container in target.template.containers:
        present = of_container(container.name, target.template.sizes)
        if resources := _changes(container.name, present, target, whole=True, always=always):
            field = "containers" if container.role is Role.APP else "initContainers"
            body.setdefault(field, []).append({"name": container.name, "resources": resources})
    if not body:
        return None
    for key in reversed((*kind.template_path, "spec")):
        body = {key: body}
    head = {"apiVersion": kind.api_version, "kind": kind.name}
    metadata = {"name": target.workload.name} | ({"namespace": target.namespace} if with_namespace else {})
    return head | {"metadata": metadata} | body


def by_name(targets: Iterable[Target]) -> TargetsByName:
    found: dict[Ref, list[Target]] = {}
    for target in targets:
        found.setdefault(target.workload, []).append(target)
    return found


def edit_of(path: Path, targets: TargetsByName) -> Edit:
    """Work out the file's new text without writing it. Raise UnsafeError if the file cannot be edited safely."""
    text = read_text(path)
    try:
        documents = load_documents(path, text)
    except FileError as error:
        raise UnsafeError(path, "it is a template") if "{{" in text else error from None
    changes, found = [], []
    for body, document, where, doubt in manifests_in(documents):
        target = _target_of(path, body, targets)
        if doubt and (target or "kind" not in body):  # Without a kind, it is written for some other tool.
            raise UnsafeError(path, doubt)
        if target and (own := list(_container_changes(path, body, target))):
            found.append(target)
            changes += [Change(document, (*where, *at), {"resources": each}) for at, each in own if each]
    return Edit(path, text, _checked_edit(path, text, documents, changes) if changes else text, found)


def write_all(edits: Sequence[Edit]) -> None:
    """Write all the edits or none. If one write fails, the files that were already written are restored."""
    done: list[Edit] = []
    for edit in edits:
        try:
            _replace(edit.path, edit.after)
        except OSError as error:
            for earlier in done:
                _replace(earlier.path, earlier.before)
            raise FileError(edit.path, f"{error.strerror}. No file was changed") from error
        done.append(edit)


def _replace(path: Path, text: str) -> None:
    path = path.resolve()
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as file:
        new = Path(file.name)
    try:
        new.write_bytes(text.encode())
        shutil.copymode(path, new)
        new.replace(path)
    except BaseException:
        new.unlink(missing_ok=True)
        raise


def _target_of(path: Path, body: Json, targets: TargetsByName) -> Target | None:
    metadata = body["metadata"] if isinstance(body.get("metadata"), dict) else {}
    kind, name, namespace = str(body.get("kind")), metadata.get("name"), metadata.get("namespace")
    if "{{" in f"{name}{namespace}" and any(ref.kind == kind for ref in targets):
        raise UnsafeError(path, "it is a template")
    namesakes = targets.get(Ref(kind, name), ()) if isinstance(name, str) else ()
    found = [target for target in namesakes if namespace in (None, target.namespace)]
    if len(found) > 1:
        raise FileError(path, f"{found[0].workload} names no namespace, and is in several. Choose one with -n")
    return found[0] if found else None


def _container_changes(path: Path, body: Json, target: Target) -> Iterator[tuple[tuple[str | int, ...], Changes]]:
    """Yield the path and the changes for each of the target's containers in the manifest. An overlay may have none."""
    at, spec = (*target.workload.traits.template_path, "spec"), body
    try:
        for key in at:
            spec = spec.get(key) or {}
        for field in ("initContainers", "containers"):
            for index, container in enumerate(spec.get(field) or ()):
                present = parse_resources(container["name"], container.get("resources"))
                if any(slot.container == container["name"] for slot in target.sizes):
                    yield (*at, field, index), _changes(container["name"], present, target, whole=False, always=False)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise UnsafeError(path, f"the containers of {target.workload} are not plain values") from error


def _changes(name: str, present: Sizes, target: Target, *, whole: bool, always: bool) -> Changes:
    """Return the changes to one container's `resources`, or none if it is within the dead band.

    `always` ignores the dead band. `whole` also includes the values that stay the same.
    """
    wanted = {slot: target.sizes[slot] for each in DIMENSIONS if (slot := Slot(name, *each)) in target.sizes}
    for slot in (slot for slot in present if slot in wanted and wanted[slot] is None):
        # The value was added in Git and has not been applied yet, so it is kept.
        if target.template and slot not in target.template.sizes:
            wanted[slot] = max(present[slot], wanted.get(slot._replace(side=Side.REQUEST)) or 0)
    applied = target.template.sizes if target.template else present
    for slot in (slot for slot in present if wanted.get(slot) and present[slot] > applied.get(slot, present[slot])):
        # The value was raised in Git and has not been applied yet, so it is not lowered.
        for each in {slot, slot.limit} & {each for each in wanted if wanted[each]}:
            wanted[each] = max(wanted[each] or 0, present[slot])

    implied = with_implied_requests(present)
    if not always and all(is_within_dead_band(implied.get(slot, 0), amount or 0) for slot, amount in wanted.items()):
        return {}
    resources: dict[str, dict[str, str | None]] = {}
    for slot, amount in wanted.items():
        if amount != present.get(slot) or (whole and amount is not None):
            written = None if amount is None else format_quantity(slot.resource, amount)
            resources.setdefault(slot.side.value, {})[slot.resource.value] = written
    return resources


def _checked_edit(path: Path, text: str, documents: Sequence[Document], changes: Sequence[Change]) -> str:
    """Return the edited text, after checking that it parses to the old documents with our changes and no others."""

    def as_text(parsed: Sequence[Document]) -> Any:
        # The round trip through JSON also makes separate copies of the values that a YAML alias shares.
        return json.loads(json.dumps([each.value for each in parsed]), parse_int=str, parse_float=str)

    try:
        expected = as_text(documents)
        for change in changes:
            parent = expected[change.document]
            for key in change.path[:-1]:
                parent = parent[key]
            parent[change.path[-1]] = merged(parent[change.path[-1]], change.changes)
        after = edited(text, documents, changes)
        if as_text(load_documents(path, after)) == expected:
            return after
    except (FileError, KeyError, TypeError, ValueError):
        pass
    raise UnsafeError(path, "its resources are shared through a YAML anchor, or written in a way that we cannot keep")
