"""Reads what a pod's manifest implies about its size: heap settings, memory-backed volumes and our annotations."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from operator import itemgetter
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
# Whatever the patterns above match contains one of these.
_SETTING_MARKERS = ("-X", "max-old", "max_old", "GOMEMLIMIT=", "MaxRAM")
_NAME = itemgetter("name")
# These runtimes size their heap from the memory limit unless they are told otherwise: the JVM, Node.js and .NET.
_RUNTIME_COMMAND = re.compile(r"(?:^|[\s/;&\"'])(?:java\d*|node|npm|dotnet)(?:\s|$)")
_RUNTIME_VARIABLE = re.compile(r"(?:^|_)(?:JAVA|JDK|JVM|CATALINA|SPRING|DOTNET|ASPNETCORE)_|^NODE_(?:OPTIONS|ENV)$")
_RUNTIME_IMAGE = re.compile(r"jdk|jre|java(?!script)|temurin|corretto|tomcat|jetty|dotnet|nodejs|(?:^|/)node(?:[:@]|$)")
# These servers also size their heap or their cache from the memory limit.
_SERVER_IMAGE = re.compile(r"elasticsearch|opensearch|keycloak|jenkins|cassandra|neo4j|trino|mongo|clickhouse")
_MIN_OVERHEAD = 128 * MI  # The least memory that a JVM or Node.js needs in addition to its heap.


class Heap(NamedTuple):
    """What a container's command, environment and image show about how its runtime sizes its heap."""

    floor: int = 0  # The largest fixed heap size that is configured, plus what the runtime needs outside the heap.
    follows_limit: bool = False  # The heap is sized from the memory limit that the container starts with.
    # No maximum heap size is set, and the runtime sizes its heap from the limit by default.
    may_follow_limit: bool = False
    follows_request: bool = False  # The container reads its memory request, and may size its heap from that.

    @classmethod
    def parse(cls, container: Json, pod_spec: Json) -> "Heap":
        env, image = container.get("env", ()), container.get("image", "")
        words = [*container.get("command", ()), *container.get("args", ())]
        text = _with_heap_settings([*words, *[f"{each['name']}={each.get('value', '')}" for each in env]])
        exposed, fixed = set(_downward_api_resources(container, pod_spec)), max(_fixed_heaps(text), default=0)
        has_runtime = (
            _RUNTIME_COMMAND.search(" ".join(words))
            or _JVM_FLAG.search(text)
            or _is_runtime_image(image)
            or any(map(_is_runtime_variable, map(_NAME, env)))
        )
        at_start = max((_with_overhead(_bytes(*found)) for found in _JVM_AT_START.findall(text)), default=0)
        off_heap = {area: _bytes(number, prefix) for area, number, prefix in _JVM_OFF_HEAP.findall(text)}
        return cls(
            floor=round_up(max(fixed, at_start) + sum(off_heap.values()), MI),
            follows_limit=bool(_RELATIVE.search(text)) or "limits.memory" in exposed,
            may_follow_limit=bool(has_runtime) and not fixed,
            follows_request="requests.memory" in exposed,
        )


def _with_heap_settings(words: Sequence[str]) -> str:
    """Join the words from the first that may be a heap setting to the one after the last, which may be its value.

    A regular expression is slow over a long environment, and most have no such setting at all.
    """
    text = " ".join(words)
    if not (found := [marker for marker in _SETTING_MARKERS if marker in text]):
        return ""
    marked = [index for marker in found for index, word in enumerate(words) if marker in word]
    return " ".join(words[min(marked) : max(marked) + 2])


@lru_cache(maxsize=1024)
def _is_runtime_image(image: str) -> bool:
    return bool(_RUNTIME_IMAGE.search(image) or _SERVER_IMAGE.search(image))


@lru_cache(maxsize=8192)
def _is_runtime_variable(name: str) -> bool:
    return bool(_RUNTIME_VARIABLE.search(name))


def memory_volumes(container: Json, pod_spec: Json) -> int:
    """Return how much the memory-backed `emptyDir` volumes that the container mounts may hold in total.

    A volume with no `sizeLimit` is sized from the pod's memory limit, and counts as `UNBOUNDED`.
    """
    return sum(
        parse_quantity(volume["emptyDir"].get("sizeLimit", 0)) or UNBOUNDED
        for volume in _mounted(container, pod_spec)
        if (volume.get("emptyDir") or {}).get("medium") == "Memory"
    )


def _mounted(container: Json, pod_spec: Json) -> list[Json]:
    names = {mount["name"] for mount in container.get("volumeMounts", ())}
    return [volume for volume in pod_spec.get("volumes", ()) if volume["name"] in names]


def _downward_api_resources(container: Json, pod_spec: Json) -> Iterator[str]:
    """Return the resource fields, such as `limits.memory`, that the downward API exposes in a variable or a file."""
    sources = [each["valueFrom"] for each in container.get("env", ()) if "valueFrom" in each]
    for volume in _mounted(container, pod_spec):
        for part in (volume, *(volume.get("projected", {}).get("sources") or ())):
            if "downwardAPI" in part:
                sources += part["downwardAPI"].get("items", ())
    return (each["resourceFieldRef"]["resource"] for each in sources if "resourceFieldRef" in each)


class Annotations(NamedTuple):
    """The annotations with which a user tells us to ignore a pod, or sets minimum requests for it."""

    ignore: bool = False
    minimums: tuple[tuple[Slot, int], ...] = ()
    problem: str = ""  # What is wrong with the annotations, if one of them is invalid.

    @classmethod
    def parse(cls, written: Mapping[str, str], containers: list[str]) -> "Annotations":
        """Parse a pod's annotations. A minimum that names no container applies to the first of `containers`."""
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
    """Yield the memory needed for each maximum heap size that this text sets for a JVM, Node.js or Go."""
    for found in _JVM.findall(text):
        yield _with_overhead(_bytes(*found))
    for mebibytes in _NODE.findall(text):
        yield _with_overhead(_bytes(mebibytes, "M"))
    for found in _GO.findall(text):  # GOMEMLIMIT covers the whole Go runtime, not only its heap.
        yield percent_of(_bytes(*found), 110)


def _with_overhead(heap: int) -> int:
    return heap + max(heap // 4, _MIN_OVERHEAD)


def _bytes(number: str, prefix: str) -> int:
    return int(number) * BYTE << 10 * ("KMGT".index(prefix.upper()) + 1 if prefix else 0)
