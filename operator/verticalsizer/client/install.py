"""One install of the operator, and the namespaces that are its to touch."""

from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus

from verticalsizer.client.api import Api, ApiError
from verticalsizer.client.resources import DEFAULT_NAME, MIRRORED, REPORTS, ApiResource
from verticalsizer.kube.sizes import Json


@dataclass(frozen=True, slots=True)
class Install:
    name: str = DEFAULT_NAME
    own_namespace: str = DEFAULT_NAME
    only: tuple[str, ...] = ()  # empty for every namespace
    excluded: tuple[str, ...] = ()

    @property
    def scopes(self) -> tuple[str | None, ...]:
        """Where to list and watch. None is everywhere."""
        return self.only or (None,)

    @property
    def mirrored(self) -> tuple[ApiResource, ...]:
        """Cluster sizers, and so their reports, are for an install that is not limited."""
        return MIRRORED if self.only else (*MIRRORED, REPORTS)

    @property
    def unseen(self) -> list[str]:
        """Neither the webhook nor a cluster sizer reaches these."""
        return sorted({"kube-system", self.own_namespace, *self.excluded})

    def covers(self, namespace: str) -> bool:
        return namespace not in self.excluded and (not self.only or namespace in self.only)

    def items(self, api: Api, resource: ApiResource, *, metadata_only: bool = False, **query: str) -> Iterator[Json]:
        for scope in self.scopes:
            try:
                yield from api.items(resource.path(scope), metadata_only=metadata_only, **query)
            except ApiError as error:
                if not scope or error.status != HTTPStatus.FORBIDDEN:  # as a namespace is, once it is deleted
                    raise
