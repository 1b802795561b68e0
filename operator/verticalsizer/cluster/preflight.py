"""What must be true before the operator starts, so that a fault is one line rather than a stream of retries."""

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

_REVIEWS = ApiResource("authorization.k8s.io", "v1", "selfsubjectaccessreviews")


def check_cluster(api: Api, *, with_webhook: bool) -> None:
    needed = (*PERMISSIONS, *(WEBHOOK_PERMISSIONS if with_webhook else ()))
    if missing := [f"{verb} {resource.plural}" for verb, resource in needed if not _allowed(api, verb, resource)]:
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


def _allowed(api: Api, verb: str, resource: ApiResource) -> bool:
    plural, _, subresource = resource.plural.partition("/")
    attributes = {"verb": verb, "group": resource.group, "resource": plural, "subresource": subresource}
    attributes["name"] = WEBHOOK_NAME if resource is WEBHOOKS else ""
    try:
        review = api.call("POST", _REVIEWS.path(), {"spec": {"resourceAttributes": attributes}})
    except ApiError as error:
        if error.status == HTTPStatus.UNAUTHORIZED:
            raise ApiError(error.status, "the API server refused our credentials. Check the kubeconfig") from error
        raise
    return bool(review["status"]["allowed"])
