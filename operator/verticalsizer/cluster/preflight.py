"""What must be true before the operator starts, so that a fault is one line rather than a stream of retries."""

from collections.abc import Iterable
from http import HTTPStatus

from verticalsizer.cluster.api import Api, ApiError
from verticalsizer.cluster.resources import (
    PERMISSIONS,
    SIZERS,
    WEBHOOK_NAME,
    WEBHOOK_PERMISSIONS,
    WEBHOOKS,
    ApiResource,
)

_OWN_REVIEWS = ApiResource("authorization.k8s.io", "v1", "selfsubjectaccessreviews")
_REVIEWS = _OWN_REVIEWS._replace(plural="subjectaccessreviews")


def check_cluster(api: Api, *, with_webhook: bool) -> None:
    needed = (*PERMISSIONS, *(WEBHOOK_PERMISSIONS if with_webhook else ()))
    if missing := missing_permissions(api, needed):
        raise ApiError(
            HTTPStatus.FORBIDDEN, f"missing permission to {', '.join(missing)}. Run: kubectl apply -f deploy/"
        )
    try:
        api.call("GET", SIZERS.path(), query={"limit": 1})
    except ApiError as error:
        if error.status == HTTPStatus.NOT_FOUND:
            raise ApiError(
                error.status, "the VerticalSizer CRD is not installed. Run: kubectl apply -f crds/"
            ) from error
        raise


def missing_permissions(
    api: Api, needed: Iterable[tuple[str, ApiResource]], *, namespace: str = "", user: str | None = None
) -> list[str]:
    """Our own, or a user's."""
    return [
        f"{verb} {resource.plural}" for verb, resource in needed if not _allowed(api, verb, resource, namespace, user)
    ]


def _allowed(api: Api, verb: str, resource: ApiResource, namespace: str, user: str | None) -> bool:
    plural, _, subresource = resource.plural.partition("/")
    attributes = {"verb": verb, "group": resource.group, "resource": plural, "subresource": subresource}
    attributes["name"] = WEBHOOK_NAME if resource is WEBHOOKS else ""
    spec = {"resourceAttributes": attributes | {"namespace": namespace}} | ({"user": user} if user else {})
    try:
        review = api.call("POST", (_REVIEWS if user else _OWN_REVIEWS).path(), {"spec": spec})
    except ApiError as error:
        if error.status == HTTPStatus.UNAUTHORIZED:
            raise ApiError(error.status, "the API server refused our credentials. Check the kubeconfig") from error
        raise
    return bool(review["status"]["allowed"])
