"""What the operator and its webhook's process tell each other, over a socket that only the two of them have."""

import pickle
import socket
import struct
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

from verticalsizer.api.sizer import Sizer
from verticalsizer.api.status_stored import StoredState
from verticalsizer.kube.node import Node
from verticalsizer.kube.owner import Owner
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.size_origin import REFUSED_ANNOTATION, SIZED_ANNOTATION
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.telemetry.logs import LogFormat
from verticalsizer.webhook.creation_attempts import Creator

LENGTH = struct.Struct("!I")  # It precedes each message.
HEARTBEAT_PERIOD = 5  # Seconds.
NO_TEMPLATE = Pod("", (), {})  # The webhook is given the pod itself, so it needs no owner's template.
AdmissionResult = Literal["sized", "unchanged", "failed", "shed"]


class Message:
    pass


def encode(message: Message) -> bytes:
    content = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(content)) + content


def decode(content: bytes) -> Message:
    message: Message = pickle.loads(content)
    return message


def receive_all(channel: socket.socket) -> Iterator[Message]:
    """Yield each message until the other process closes the channel or dies."""
    with channel.makefile("rb") as stream:
        while len(header := stream.read(LENGTH.size)) == LENGTH.size:
            (length,) = LENGTH.unpack(header)
            if len(content := stream.read(length)) == length:
                yield decode(content)


# From the operator to the webhook.


@dataclass(frozen=True)
class Settings(Message):
    host: str
    port: int
    log_format: LogFormat


@dataclass(frozen=True, repr=False)
class Identity(Message):
    """The certificate to serve with its key, and the secret that the API server has in the webhook's path."""

    pem: bytes
    secret: str


@dataclass(frozen=True)
class SizerUpdate:
    sizer: Sizer  # Without its status.
    changed: Mapping[Ref, StoredState]
    removed: Collection[Ref]


@dataclass(frozen=True)
class SizersUpdate(Message):
    namespace: str
    sizers: Sequence[SizerUpdate]  # All that the namespace has now.


@dataclass(frozen=True)
class PoliciesUpdate(Message):
    snapshot: Snapshot  # It has only a namespace's quotas and LimitRanges.


@dataclass(frozen=True)
class OwnerUpdate(Message):
    namespace: str
    ref: Ref
    owner: Owner | None


@dataclass(frozen=True)
class NodeUpdate(Message):
    name: str
    node: Node | None
    requests: Mapping[Resource, int]  # Of all the pods on it.


@dataclass(frozen=True)
class PodCreated(Message):
    creator: Creator
    pod: Pod  # With only what tells it from other pods that were just admitted.
    has_our_mark: bool  # The webhook's answer for it was in time, and changed it.

    @classmethod
    def of(cls, pod: Pod, metadata: Json) -> Self:
        slim = Pod(pod.name, (), pod.sizes, controller=pod.controller, refused_at=pod.refused_at)
        has_our_mark = bool({SIZED_ANNOTATION, REFUSED_ANNOTATION} & metadata.get("annotations", {}).keys())
        return cls(Creator.of(metadata["namespace"], metadata), slim, has_our_mark)


@dataclass(frozen=True)
class Outages(Message):
    """Where the sizers, quotas or LimitRanges may be out of date, because a watch is broken."""

    scopes: Collection[str | None]  # Namespaces. None stands for all.


class Synced(Message):
    """The whole state has been sent, so the webhook may begin to listen."""


# From the webhook to the operator.


class Listening(Message):
    pass


class Heartbeat(Message):
    """The webhook's event loop is still turning."""


@dataclass(frozen=True)
class Answered(Message):
    """One admission of a pod, for the metrics that the operator serves."""

    result: AdmissionResult
    seconds: float
