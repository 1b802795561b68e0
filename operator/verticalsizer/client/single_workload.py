"""Reads one workload's pods and owners, so that a command need not download those of its whole namespace."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from verticalsizer.client.api import Api, ApiError
from verticalsizer.client.api_resources import OWNERS, PODS
from verticalsizer.kube.pod import controller_of
from verticalsizer.kube.selector import Selector
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.workload_kinds import BARE_POD, KINDS, Ref

_RESOURCES = {BARE_POD.name: PODS, **OWNERS}
_TABLE = "application/json;g=meta.k8s.io;v=v1;as=Table"
_JOB_LABEL = "batch.kubernetes.io/controller-uid"
_INTACT_NAME_LENGTH = 50  # Kubernetes may cut the rest of an owner's name out of the names of its pods.
_MAX_SINGLE_READS = 100  # Past this many objects, listing the namespace is quicker.
_TERMS = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}


class SingleWorkloadApi(Api):
    """Answers lists of one namespace's pods and owners from the objects that it is given, and passes on the rest."""

    def __init__(self, api: Api, namespace: str, objects: Mapping[Ref, Json]) -> None:
        vars(self).update(vars(api))  # It shares the connection.
        self.refs = objects.keys()
        self._lists = {
            resource.path(namespace): [objects[ref] for ref in sorted(objects) if ref.kind == kind]
            for kind, resource in _RESOURCES.items()
        }

    def call(self, method: str, path: str, *args: Any, **kwargs: Any) -> Json:
        if path in self._lists:
            return {"metadata": {}, "items": self._lists[path]}
        return super().call(method, path, *args, **kwargs)


def narrowed_to(api: Api, namespace: str, name: str) -> SingleWorkloadApi | None:
    """Return a view of the namespace with only the workloads that have this name, or have a pod with this name.

    It also has the objects with similar names, since those decide whose history a past pod is. Return None if only a
    list of the whole namespace can tell, as for the pods of a custom resource.
    """
    reader = _Reader(api, namespace)
    with suppress(_NeedsListError):
        everything = reader.names()
        roots = {reader.root_of(ref) for ref in everything if ref.name == name}
        for root in roots:
            reader.read_dependents(root)
        stems = [_stem(root) for root in roots]
        unread = (ref for ref in everything if ref not in reader.objects)
        similar = [r for r in unread if any(_stem(r).startswith(s) or s.startswith(_stem(r)) for s in stems)]
        if roots and len(similar) <= _MAX_SINGLE_READS:
            for ref in similar:
                reader.get(ref)
            return SingleWorkloadApi(api, namespace, reader.objects)
    return None


def _stem(ref: Ref) -> str:
    return f"{ref.name}-"[:_INTACT_NAME_LENGTH]


class _NeedsListError(Exception):
    pass


class _Reader:
    def __init__(self, api: Api, namespace: str) -> None:
        self._api, self._namespace = api, namespace
        self.objects: dict[Ref, Json] = {}

    def names(self) -> list[Ref]:
        """List every pod and owner as `kubectl get` does, which transfers one short row for each."""
        with ThreadPoolExecutor(len(_RESOURCES)) as pool:  # Each list mostly waits for the API server.
            return [ref for refs in pool.map(self._names_of, _RESOURCES) for ref in refs]

    def _names_of(self, kind: str) -> list[Ref]:
        path = _RESOURCES[kind].path(self._namespace)
        table = self._api.call("GET", path, query={"includeObject": "None"}, accept=_TABLE)
        if "rows" not in table:  # A proxy may ignore the request for a table.
            raise _NeedsListError
        return [Ref(kind, row["cells"][0]) for row in table["rows"] or ()]

    def get(self, ref: Ref) -> Json:
        if ref.kind not in _RESOURCES:
            raise _NeedsListError
        try:
            self.objects[ref] = self._api.call("GET", _RESOURCES[ref.kind].path(self._namespace, ref.name))
        except ApiError as error:
            # It may have been deleted since it was listed, and a role may allow `list` without `get`.
            if error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.FORBIDDEN):
                raise _NeedsListError from error
            raise
        return self.objects[ref]

    def root_of(self, ref: Ref) -> Ref:
        """Return the workload that a pod or an owner belongs to."""
        if ref.traits is BARE_POD:
            ref = controller_of(self.get(ref)["metadata"]) or ref
        if ref.traits.is_intermediate:
            ref = controller_of(self.get(ref)["metadata"]) or ref
        return ref

    def read_dependents(self, root: Ref) -> None:
        """Read a workload's pods, and the ReplicaSets or Jobs between it and them."""
        kind, spec = root.traits, self.get(root)["spec"]
        if not kind.is_controller:
            return
        # A CronJob has no selector, so all Jobs and their pods are read.
        selector = _selector_text(spec["selector"]) if "selector" in spec else ""
        self._list(BARE_POD.name, selector or _JOB_LABEL)
        for between in KINDS.values():
            if between.is_intermediate and not kind.creates_pods and between.is_batch == kind.is_batch:
                self._list(between.name, selector)

    def _list(self, kind: str, selector: str) -> None:
        for body in self._api.items(_RESOURCES[kind].path(self._namespace), labelSelector=selector):
            self.objects[Ref(kind, body["metadata"]["name"])] = body


def _selector_text(selector: Json) -> str:
    requirements = Selector.parse(selector).requirements
    return ",".join(_TERMS[each.operator].format(each.key, ",".join(each.values)) for each in requirements)
