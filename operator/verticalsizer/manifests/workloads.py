"""Puts targets into workloads' manifests, or into a Kustomize patch."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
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
from verticalsizer.manifests.documents import FileError, UnsafeError, load_documents, objects_in, read_text
from verticalsizer.manifests.yaml_edit import Change, Changes, edited, merged
from verticalsizer.recommender.dead_band import is_within_dead_band


class Target(NamedTuple):
    namespace: str
    workload: Ref
    sizes: Mapping[Slot, int | None]  # what is ours to set; None for what must not be set
    template: Pod | None  # as the cluster has it


class Edit(NamedTuple):
    path: Path
    before: str
    after: str
    targets: Sequence[Target]  # those that it has


def patch_for(target: Target, *, always: bool, with_namespace: bool = True) -> Json | None:
    """A strategic merge patch. None for a kind that Kustomize cannot merge, and where nothing differs."""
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


def edit_of(path: Path, targets: Sequence[Target]) -> Edit:
    text = read_text(path)
    try:
        documents = load_documents(path, text)
    except FileError as error:
        raise UnsafeError(path, "it is a template") if "{{" in text else error from None
    changes, found = [], []
    for index, document in enumerate(documents):
        for where, body in objects_in(document):
            if (target := _target_of(path, body, targets)) and (own := list(_container_changes(path, body, target))):
                found.append(target)
                changes += [Change(index, (*where, *at), {"resources": each}) for at, each in own if each]
    return Edit(path, text, _checked_edit(path, text, documents, changes) if changes else text, found)


def write_all(edits: Sequence[Edit]) -> None:
    """All of them, or none."""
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
    with tempfile.TemporaryDirectory(dir=path.parent) as directory:
        (new := Path(directory, path.name)).write_bytes(text.encode())
        shutil.copymode(path, new)
        new.replace(path)


def _target_of(path: Path, body: Json, targets: Sequence[Target]) -> Target | None:
    metadata = body["metadata"] if isinstance(body.get("metadata"), dict) else {}
    of_kind = [target for target in targets if target.workload.kind == body.get("kind")]
    if of_kind and "{{" in f"{metadata.get('name')}{metadata.get('namespace')}":
        raise UnsafeError(path, "it is a template")
    found = [
        t
        for t in of_kind
        if t.workload.name == metadata.get("name") and metadata.get("namespace") in (None, t.namespace)
    ]
    if len(found) > 1:
        raise FileError(path, f"{found[0].workload} names no namespace, and is in several. Choose one with -n")
    return found[0] if found else None


def _container_changes(path: Path, body: Json, target: Target) -> Iterator[tuple[tuple[str | int, ...], Changes]]:
    """For each of the target's containers that the manifest has. An overlay may have none."""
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
    """Nothing for a container that is within the dead band."""
    wanted = {slot: target.sizes[slot] for each in DIMENSIONS if (slot := Slot(name, *each)) in target.sizes}
    for slot in (slot for slot in present if slot in wanted and wanted[slot] is None):
        if target.template and slot not in target.template.sizes:  # added in Git, and not applied yet
            wanted[slot] = max(present[slot], wanted.get(slot._replace(side=Side.REQUEST)) or 0)
    applied = target.template.sizes if target.template else present
    for slot in (slot for slot in present if wanted.get(slot) and present[slot] > applied.get(slot, present[slot])):
        for each in {slot, slot.limit} & {
            each for each in wanted if wanted[each]
        }:  # raised in Git, and not applied yet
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


def _checked_edit(path: Path, text: str, documents: list[Any], changes: Sequence[Change]) -> str:
    """The edited text must read as the old one with our changes, and no others."""

    def as_text(value: Any) -> Any:  # which also parts what an alias shares
        return json.loads(json.dumps(value, default=str), parse_int=str, parse_float=str)

    try:
        expected = as_text(documents)
        for change in changes:
            parent = expected[change.document]
            for key in change.path[:-1]:
                parent = parent[key]
            parent[change.path[-1]] = merged(parent[change.path[-1]], change.changes)
        after = edited(text, changes)
        if as_text(load_documents(path, after)) == expected:
            return after
    except (FileError, KeyError, TypeError, ValueError):
        pass
    raise UnsafeError(path, "its resources are shared through a YAML anchor, or written in a way that we cannot keep")
