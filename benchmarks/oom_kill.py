"""Times the operator's answer to an OOM kill on a simulated node."""

import time

from sandbox import Api, pod_status, wait_until
from sandbox.api import Json


def seconds_to_rescue(api: Api, pod: Json, timeout: float) -> float:
    """Write an OOM kill into the pod's status, and return the seconds until its memory limit is raised."""

    def memory_limit(body: Json) -> int:
        return pod_status.amount("memory", body["spec"]["containers"][0]["resources"]["limits"]["memory"])

    path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"
    kill = {"terminated": {"reason": "OOMKilled", "exitCode": 137, "finishedAt": pod_status.now()}}
    # A JSON patch leaves the rest of the status alone, where the node may be reporting a resize.
    edits = [
        {"op": "add", "path": f"/status/containerStatuses/0/{field}", "value": value}
        for field, value in (("lastState", kill), ("restartCount", 1))
    ]
    answer = api.request("PATCH", f"{path}/status", edits, "application/json-patch+json")
    answer.raise_for_status()
    began, before = time.monotonic(), memory_limit(answer.json())
    wait_until("the rescue", lambda: memory_limit(api.get(path)) > before, timeout, pause=0.02)
    return time.monotonic() - began
