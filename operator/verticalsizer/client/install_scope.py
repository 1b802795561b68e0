"""Describes one installation of the operator, and the namespaces that it may manage."""

from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus

from verticalsizer.client.api import Api, ApiError
from verticalsizer.client.api_resources import (
    CLUSTER_SIZERS,
    DEFAULT_NAME,
    NODES,
    REPORTS,
    WATCHED_IN_NAMESPACES,
    ApiResource,
)
from verticalsizer.kube.sizes import Json


@dataclass(frozen=True, slots=True)
class Install:
    name: str = DEFAULT_NAME
    own_namespace: str = DEFAULT_NAME
    only: tuple[str, ...] = ()  # The namespaces that it is limited to. Empty means every namespace.
    excluded: tuple[str, ...] = ()

    @property
    def scopes(self) -> tuple[str | None, ...]:
        """The namespaces to list and watch in. None stands for the whole cluster."""
        return self.only or (None,)

    @property
    def watched(self) -> list[tuple[ApiResource, str | None]]:
        """Each resource that the operator watches, with the scope. A limited install has no cluster sizers."""
        cluster_wide = (NODES,) if self.only else (NODES, CLUSTER_SIZERS, REPORTS)
        in_scopes = [(resource, scope) for resource in WATCHED_IN_NAMESPACES for scope in self.scopes]
        return [*in_scopes, *((resource, None) for resource in cluster_wide)]

    @property
    def ignored_namespaces(self) -> list[str]:
        """The namespaces that the webhook and cluster sizers leave alone."""
        return sorted({"kube-system", self.own_namespace, *self.excluded})

    def covers(self, namespace: str) -> bool:
        return namespace not in self.excluded and (not self.only or namespace in self.only)

    def items(self, api: Api, resource: ApiResource) -> Iterator[Json]:
        """List a resource in each of the install's scopes. A namespace in which we may not list it is skipped."""
        for scope in self.scopes:
            try:
                yield from api.items(resource.path(scope))
            except ApiError as error:
                # Deleting a namespace also deletes our permissions in it.
                if not scope or error.status != HTTPStatus.FORBIDDEN:
                    raise
