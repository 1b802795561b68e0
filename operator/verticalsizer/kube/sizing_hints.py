"""What the author of a pod has said of its size: heap settings, volumes in memory, and our annotations."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from verticalsizer.kube.quantity import BYTE, MI, Resource, parse_minimum, parse_quantity, percent_of, round_up
from verticalsizer.kube.sizes import UNBOUNDED, Json, Side, Slot

IGNORE_ANNOTATION = "verticalsizer.io/ignore"
_MINIMUM = re.compile(r"verticalsizer\.io/min-(cpu|memory)(?:\.(.+))?")
_JVM = re.compile(r"(?<![\w-])(?:-Xmx|-XX:MaxHeapSize=)(\d{1,15})([kmgtKMGT]?)(?!\w)")
_JVM_AT_START = re.compile(r"(?<![\w-])(?:-Xms|-XX:InitialHeapSize=)(\d{1,15})([kmgtKMGT]?)(?!\w)")
_JVM_OFF_HEAP = re.compile(r"-XX:Max(DirectMemory|Metaspace)Size=(\d{1,15})([kmgtKMGT]?)(?!\w)")
_JVM_FLAG = re.compile(r"(?<![\w-])-X(?:m[sx]|X:)")
_NODE = re.compile(r"--max[-_]old[-_]space[-_]size[= ](\d{1,9})(?!\w)")
_GO = re.compile(r"(?<!\w)GOMEMLIMIT=[\"']?(\d{1,15})(?:([KMGT])iB|B)?(?!\w)")
_RELATIVE = re.compile(r"MaxRAM(Percentage|Fraction)=|max-old-space-size-percentage")
# These runtimes size their heap from the memory limit unless they are told otherwise: the JVM, Node.js and .NET.
_RUNTIME_COMMAND = re.compile(r"(?:^|[\s/;&\"'])(?:java\d*|node|npm|dotnet)(?:\s|$)")
_RUNTIME_VARIABLE = re.compile(r"(?:^|_)(?:JAVA|JDK|JVM|CATALINA|SPRING|DOTNET|ASPNETCORE)_|^NODE_(?:OPTIONS|ENV)$")
_RUNTIME_IMAGE = re.compile(r"jdk|jre|java(?!script)|temurin|corretto|tomcat|jetty|dotnet|nodejs|(?:^|/)node(?:[:@]|$)")
# So do these servers, with their heap or their cache.
_SERVER_IMAGE = re.compile(r"elasticsearch|opensearch|keycloak|jenkins|cassandra|neo4j|trino|mongo|clickhouse")
_LEAST_OVERHEAD = 128 * MI  # of a JVM or Node.js, beside its heap


class Heap(NamedTuple):
    floor: int = 0  # the largest fixed heap, with what the runtime needs beside it
    follows_limit: bool = False  # it is sized from the memory limit that the container starts with
    may_follow_limit: bool = False  # no setting says so, but its runtime does that by default
    follows_request: bool = False  # it is told its memory request, and may size its heap from that

    @classmethod
    def parse(cls, container: Json, pod_spec: Json) -> "Heap":
        env, image = container.get("env", ()), container.get("image", "")
        words = [*container.get("command", ()), *container.get("args", ())]
        text = " ".join([*words, *(f"{each['name']}={each.get('value', '')}" for each in env)])
        told, fixed = set(_resources_told(container, pod_spec)), max(_fixed_heaps(text), default=0)
        has_runtime = (
            _RUNTIME_COMMAND.search(" ".join(words))
            or _JVM_FLAG.search(text)
            or _RUNTIME_IMAGE.search(image)
            or _SERVER_IMAGE.search(image)
            or any(_RUNTIME_VARIABLE.search(each["name"]) for each in env)
        )
        at_start = max((_with_overhead(_bytes(*found)) for found in _JVM_AT_START.findall(text)), default=0)
        off_heap = {area: _bytes(number, prefix) for area, number, prefix in _JVM_OFF_HEAP.findall(text)}
        return cls(
            floor=round_up(max(fixed, at_start) + sum(off_heap.values()), MI),
            follows_limit=bool(_RELATIVE.search(text)) or "limits.memory" in told,
            may_follow_limit=bool(has_runtime) and not fixed,
            follows_request="requests.memory" in told,
        )


def memory_volumes(container: Json, pod_spec: Json) -> int:
    """How much the in-memory volumes that it mounts may hold. One with no `sizeLimit` is sized from the pod's limit."""
    return sum(
        parse_quantity(volume["emptyDir"].get("sizeLimit", 0)) or UNBOUNDED
        for volume in _mounted(container, pod_spec)
        if (volume.get("emptyDir") or {}).get("medium") == "Memory"
    )


def _mounted(container: Json, pod_spec: Json) -> list[Json]:
    names = {mount["name"] for mount in container.get("volumeMounts", ())}
    return [volume for volume in pod_spec.get("volumes", ()) if volume["name"] in names]


def _resources_told(container: Json, pod_spec: Json) -> Iterator[str]:
    """What the downward API hands it, in a variable or in a file."""
    sources = [each.get("valueFrom", {}) for each in container.get("env", ())]
    for volume in _mounted(container, pod_spec):
        for part in (volume, *(volume.get("projected", {}).get("sources") or ())):
            sources += part.get("downwardAPI", {}).get("items", ())
    return (each["resourceFieldRef"]["resource"] for each in sources if "resourceFieldRef" in each)


class Annotations(NamedTuple):
    ignore: bool = False
    minimums: tuple[tuple[Slot, int], ...] = ()
    problem: str = ""

    @classmethod
    def parse(cls, written: Mapping[str, str], containers: list[str]) -> "Annotations":
        """The first container is the one that a minimum with no name is for."""
        ignore = written.get(IGNORE_ANNOTATION, "false").strip().lower()
        if ignore not in ("true", "false"):
            return cls(problem=f'annotation {IGNORE_ANNOTATION} must be "true" or "false"')
        minimums = []
        for key in sorted(written):
            if key.startswith("verticalsizer.io/min-"):
                try:
                    minimums.append(_minimum(key, written[key].strip(), containers))
                except ValueError as error:
                    return cls(ignore == "true", problem=f"annotation {key}: {error}")
        return cls(ignore == "true", tuple(minimums))


def _minimum(key: str, value: str, containers: list[str]) -> tuple[Slot, int]:
    if not (match := _MINIMUM.fullmatch(key)):
        raise ValueError("it must be min-cpu or min-memory, with .CONTAINER for any container but the first")
    resource = Resource(match[1])
    amount = parse_minimum(resource, value[:40])
    return Slot(match[2] or containers[0], Side.REQUEST, resource), amount


def _fixed_heaps(text: str) -> Iterator[int]:
    for found in _JVM.findall(text):
        yield _with_overhead(_bytes(*found))
    for mebibytes in _NODE.findall(text):
        yield _with_overhead(_bytes(mebibytes, "M"))
    for found in _GO.findall(text):  # Go's limit covers its whole runtime
        yield percent_of(_bytes(*found), 110)


def _with_overhead(heap: int) -> int:
    return heap + max(heap // 4, _LEAST_OVERHEAD)


def _bytes(number: str, prefix: str) -> int:
    return int(number) * BYTE << 10 * ("KMGT".index(prefix.upper()) + 1 if prefix else 0)
