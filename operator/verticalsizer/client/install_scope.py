"""Describes one installation of the operator, and the namespaces that it may manage."""

from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus

from verticalsizer.client.api import Api, ApiError
from verticalsizer.client.api_resources import CACHED, DEFAULT_NAME, REPORTS, ApiResource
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
    def cached_resources(self) -> tuple[ApiResource, ...]:
        """The resources that `ObjectCache` keeps a copy of.

        An install that is limited to some namespaces has no cluster sizers, and so no reports of them either.
        """
        return CACHED if self.only else (*CACHED, REPORTS)

    @property
    def ignored_namespaces(self) -> list[str]:
        """The namespaces that the webhook and cluster sizers leave alone."""
        return sorted({"kube-system", self.own_namespace, *self.excluded})

    def covers(self, namespace: str) -> bool:
        return namespace not in self.excluded and (not self.only or namespace in self.only)

    def items(self, api: Api, resource: ApiResource, *, metadata_only: bool = False, **query: str) -> Iterator[Json]:
        """List a resource in each of the install's scopes. A namespace in which we may not list it is skipped."""
        for scope in self.scopes:
            try:
                yield from api.items(resource.path(scope), metadata_only=metadata_only, **query)
            except ApiError as error:
                # Deleting a namespace also deletes our permissions in it.
                if not scope or error.status != HTTPStatus.FORBIDDEN:
                    raise
