"""Finds VerticalPodAutoscalers, and the selectors of their targets, in files or in the cluster."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from http import HTTPStatus
from pathlib import Path

from verticalsizer.cli.import_vpa.convert import VPA_KIND, NotImportedError, selector_of
from verticalsizer.client.api import Api, ApiError
from verticalsizer.client.api_resources import OWNERS, VERTICAL_SCALERS, ApiResource
from verticalsizer.kube.selector import parse_selector_text
from verticalsizer.kube.sizes import Json
from verticalsizer.manifest_files.documents import FileError, files_under, read_objects
from verticalsizer.manifest_files.sizers import as_json


class Sources:
    def __init__(self, paths: Sequence[Path], connect: Callable[[], Api], namespace: str | None) -> None:
        """Read the files. `connect` is called only when something is needed that the files do not have."""
        self._api, self._namespace, self._has_files = cache(connect), namespace, bool(paths)
        self._objects: dict[tuple[str, str], list[Json]] = {}
        for body in _read(paths):
            self._objects.setdefault((str(body.get("kind")), body["metadata"]["name"]), []).append(body)

    @property
    def namespace(self) -> str:
        return self._namespace or self._api().namespace

    def autoscalers(self, *, everywhere: bool) -> list[Json]:
        """Return the VPAs in the files, or those in the cluster if no files were given."""
        if self._has_files:
            found = [body for (kind, _), bodies in self._objects.items() if kind == VPA_KIND for body in bodies]
            given = {"namespace": self._namespace} if self._namespace else {}
            found = [{**body, "metadata": given | body["metadata"]} for body in found]
            return [body for body in found if given.items() <= body["metadata"].items()]
        try:
            return list(self._api().items(VERTICAL_SCALERS.path(None if everywhere else self.namespace)))
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            return []

    def selector_for(self, vpa: Json) -> Json:
        """Return the label selector of the VPA's pods, or raise NotImportedError if it cannot be found."""
        spec, namespace = vpa.get("spec") or {}, vpa["metadata"].get("namespace")
        if isinstance(spec, dict) and isinstance(own := spec.get("selector", spec.get("podLabelSelector")), dict):
            return own  # VPA versions before v1beta2 have a selector instead of a `targetRef`.
        target = spec.get("targetRef") if isinstance(spec, dict) else None
        if not isinstance(target, dict) or not all(isinstance(target.get(key), str) for key in ("kind", "name")):
            raise NotImportedError("it has no targetRef with a kind and a name")
        subject, namesakes = (
            f"{target['kind']} {target['name']}",
            self._objects.get((target["kind"], target["name"]), []),
        )
        local = [body for body in namesakes if body["metadata"].get("namespace") == namespace] or [
            body for body in namesakes if not namespace or "namespace" not in body["metadata"]
        ]
        try:
            selectors = [found for body in local if (found := selector_of(body))]
            selector = selectors[0] if selectors else None if local else self._from_cluster(target, namespace)
        except ApiError as error:
            where = "is not in the files, and the cluster does not give it" if self._has_files else "cannot be read"
            raise NotImportedError(f"its target {subject} {where}: {error}") from error
        except (AttributeError, ValueError) as error:
            raise NotImportedError(f"the selector of {subject} cannot be read") from error
        if any(each != selector for each in selectors):
            raise NotImportedError(f"the files have {subject} with different selectors. Name only one of them")
        if not selector:
            raise NotImportedError(f"{subject} names no labels of its pods. Write this sizer by hand")
        return selector

    def _from_cluster(self, target: Json, namespace: str | None) -> Json | None:
        """Read the target's selector from the cluster. For a kind that we do not know, use its `scale` subresource."""
        api, name = self._api(), target["name"]
        namespace, resource = namespace or api.namespace, OWNERS.get(target["kind"])
        group, _, version = str(target.get("apiVersion", "")).rpartition("/")
        if resource and group in ("", "extensions", resource.group):
            try:
                return selector_of(api.call("GET", resource.path(namespace, name)))
            except ApiError as error:
                if error.status != HTTPStatus.NOT_FOUND:
                    raise
                raise ApiError(error.status, f"namespace {namespace} has none. Name another with -n") from error
        served = api.call("GET", ApiResource(group, version or "v1", "").path().rstrip("/"))["resources"]
        plural = next(
            (each["name"] for each in served if each["kind"] == target["kind"] and "/" not in each["name"]), None
        )
        if not plural:
            raise ApiError(HTTPStatus.NOT_FOUND, "the server has no such kind")
        scale = api.call("GET", ApiResource(group, version or "v1", plural).path(namespace, name, "scale"))
        return parse_selector_text(text) if (text := scale.get("status", {}).get("selector")) else None


def _read(paths: Sequence[Path]) -> Iterator[Json]:
    for file in {each.resolve(): each for path in paths for each in files_under(path)}.values():
        for body in map(as_json, read_objects(file, VPA_KIND)):
            if isinstance(body.get("metadata"), dict) and isinstance(body["metadata"].get("name"), str):
                yield body
            elif body.get("kind") == VPA_KIND:
                raise FileError(file, f"a {VPA_KIND} has no metadata.name")
