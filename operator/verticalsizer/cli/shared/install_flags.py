"""The flags that identify an install of the operator, and the namespaces that it covers."""

import re
from typing import Annotated, NamedTuple

import typer

from verticalsizer.cli.shared.flags import option, shared

_NAME = re.compile("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


class InstallFlags(NamedTuple):
    name: str
    own_namespace: str
    only: tuple[str, ...]
    excluded: tuple[str, ...]


def _install(
    name: Annotated[str, option("install-name", "Of its Lease, Service and webhook configuration.")] = "verticalsizer",
    own_namespace: Annotated[str, option("own-namespace", "Where its Lease and Service are.")] = "verticalsizer",
    only: Annotated[
        list[str] | None, option("watch-namespaces", "Only these, with commas between.", metavar="NAMES")
    ] = None,
    excluded: Annotated[
        list[str] | None, option("exclude-namespaces", "Leave these to another install.", metavar="NAMES")
    ] = None,
) -> InstallFlags:
    lists = [tuple(dict.fromkeys(",".join(each or ()).replace(",", " ").split())) for each in (only, excluded)]
    for written in (name, own_namespace, *lists[0], *lists[1]):
        if not _NAME.fullmatch(written):
            raise typer.BadParameter(f"{written!r} is not a name that Kubernetes allows")
    return InstallFlags(name, own_namespace, *lists)


with_install = shared("install", _install)
