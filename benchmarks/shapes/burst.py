"""The shape `burst`: many clients create pods at the same moment, under a roomy quota."""

import asyncio
import json
import ssl
import time
from functools import partial
from typing import NamedTuple

import aiohttp

from benchmarks.generated_usage import resources_for
from benchmarks.progress import say
from benchmarks.realistic_pods import pod_template
from benchmarks.shapes.cluster import Cluster, Version
from benchmarks.shapes.namespace import is_larger, pod_of
from benchmarks.shapes.table import print_row
from sandbox import Sandbox, wait_until
from sandbox.api import Json

_PODS_PER_CLIENT = 2


class Result(NamedTuple):
    sent: int
    sized: int
    refused: int
    shed: int


def measure(cluster: Cluster) -> None:
    for clients in cluster.sizes(60):
        results = cluster.for_each_version(partial(_trial, cluster, clients))
        print_row(
            f"Pods sized, of {clients * _PODS_PER_CLIENT:,} from {clients} clients at once under a quota",
            results,
            lambda each: f"{each.sized / each.sent:.1%}",
        )
        print_row("Of those, refused by the API server", results, lambda each: str(each.refused))
        print_row("Of those, counted as shed by the webhook", results, lambda each: str(each.shed))


def _trial(cluster: Cluster, clients: int, version: Version) -> Result:
    """Create the pods of a parallel Job whose template requests half the CPU that they need."""
    namespace, count = cluster.new_namespace("burst"), clients * _PODS_PER_CLIENT
    template = pod_template("batch", resources_for("batch", cpu_share=0.5))
    # The pods stay pending, because the scheduler and the nodes would take CPU from the webhook.
    template["spec"]["schedulerName"] = "none"
    job = namespace.add_job("batch", template, pods=count)
    namespace.write_history_of_past_pods([job])
    namespace.add_roomy_quota()
    with cluster.running(version, namespace) as run:
        wait_until("a new pod to be sized", lambda: namespace.is_sized_at_creation(job))
        run.await_idle(seconds=1)
        answers = asyncio.run(_create_at_once(cluster.box, f"{namespace.core}/pods", pod := pod_of(job), clients))
        time.sleep(2)  # The webhook's last counts may take a moment to reach /metrics.
        shed = run.replica.metric("admission_seconds_count", result="shed")
    created = [answer for answer in answers if answer["kind"] == "Pod"]
    if refusals := [answer["message"] for answer in answers if answer["kind"] != "Pod"]:
        say(f"The first refusal: {refusals[0]}")
    return Result(count, sum(is_larger(each, pod) for each in created), len(refusals), round(shed))


async def _create_at_once(box: Sandbox, path: str, pod: Json, clients: int) -> list[Json]:
    """Have each client create its pods, one after the other on its own connection. Return the API server's answers."""
    context = ssl.create_default_context(cafile=box.credentials.authority)
    context.load_cert_chain(*box.credentials.admin)
    body, headers = json.dumps(pod).encode(), {"Content-Type": "application/json"}
    all_connected = asyncio.Barrier(clients)

    async def client() -> list[bytes]:
        connector = aiohttp.TCPConnector(ssl=context, keepalive_timeout=60)
        async with aiohttp.ClientSession(box.api.url, connector=connector, headers=headers) as session:
            await (await session.get("/version")).read()
            await all_connected.wait()
            return [await (await session.post(path, data=body)).read() for _ in range(_PODS_PER_CLIENT)]

    # The answers are parsed only afterwards, because the clients share the machine with the webhook.
    by_client = await asyncio.gather(*(client() for _ in range(clients)))
    return [json.loads(answer) for answers in by_client for answer in answers]
