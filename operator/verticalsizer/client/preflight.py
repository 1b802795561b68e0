"""Checks permissions and CRDs before the operator starts.

A problem is then reported in one line, instead of in a stream of retries.
"""

from collections.abc import Iterable
from dataclasses import replace
from http import HTTPStatus

from verticalsizer.client.api import Api, ApiError
from verticalsizer.client.api_resources import (
    CLUSTER_SIZERS,
    PODS,
    REPORTS,
    SIZERS,
    SLICES,
    ApiResource,
    missing_crd_message,
)
from verticalsizer.client.install_scope import Install
from verticalsizer.client.permissions import (
    FOR_CLUSTER_SIZERS,
    FOR_LEASE,
    FOR_NODES,
    FOR_WEBHOOK,
    IN_NAMESPACES,
    Permission,
)

_OWN_REVIEWS = ApiResource("authorization.k8s.io", "v1", "selfsubjectaccessreviews")
_REVIEWS = _OWN_REVIEWS._replace(plural="subjectaccessreviews")


def check_cluster(api: Api, install: Install, *, with_webhook: bool) -> None:
    """Raise `ApiError` if the operator lacks a permission or one of its CRDs is not installed."""
    # Deleting a namespace deletes our permissions in it. That must not stop us from managing the other namespaces.
    accessible = tuple(name for name in install.only if not missing_permissions(api, [("list", PODS)], namespace=name))
    install = replace(install, only=accessible or install.only)
    if missing := operators_missing_permissions(api, install, with_webhook=with_webhook):
        raise ApiError(
            HTTPStatus.FORBIDDEN, f"missing permission to {', '.join(missing)}. The chart and deploy/ grant them"
        )

    for resource in (SIZERS, SLICES) if install.only else (SIZERS, SLICES, CLUSTER_SIZERS, REPORTS):
        try:
            api.call("GET", resource.path(install.scopes[0]), query={"limit": 1})
        except ApiError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                raise ApiError(error.status, missing_crd_message(resource)) from error
            raise


def operators_missing_permissions(
    api: Api, install: Install, *, with_webhook: bool, user: str | None = None
) -> list[str]:
    """Return the permissions that this install needs and lacks. With `user`, check that user instead of ourselves."""
    everywhere = (*FOR_NODES, *(() if install.only else (*IN_NAMESPACES, *FOR_CLUSTER_SIZERS)))
    missing = missing_permissions(api, everywhere, user=user)
    missing += missing_permissions(api, FOR_WEBHOOK if with_webhook else (), name=install.name, user=user)
    for namespace, needed in ((install.own_namespace, FOR_LEASE), *((each, IN_NAMESPACES) for each in install.only)):
        lacking = missing_permissions(
            api, needed, namespace=namespace, name=install.name if needed is FOR_LEASE else "", user=user
        )
        missing += [f"{each} in {namespace}" for each in lacking]
    return missing


def missing_permissions(
    api: Api, needed: Iterable[Permission], *, namespace: str = "", name: str = "", user: str | None = None
) -> list[str]:
    """Return those of the needed permissions that we lack, or that `user` lacks if one is given."""
    where = {"namespace": namespace, "name": name}
    return [f"{verb} {resource.plural}" for verb, resource in needed if not _allowed(api, verb, resource, where, user)]


def _allowed(api: Api, verb: str, resource: ApiResource, where: dict[str, str], user: str | None) -> bool:
    plural, _, subresource = resource.plural.partition("/")
    attributes = {"verb": verb, "group": resource.group, "resource": plural, "subresource": subresource}
    spec = {"resourceAttributes": attributes | where} | ({"user": user} if user else {})
    try:
        review = api.call("POST", (_REVIEWS if user else _OWN_REVIEWS).path(), {"spec": spec})
    except ApiError as error:
        if error.status == HTTPStatus.UNAUTHORIZED:
            raise ApiError(error.status, "the API server refused our credentials. Check the kubeconfig") from error
        raise
    return bool(review["status"]["allowed"])
