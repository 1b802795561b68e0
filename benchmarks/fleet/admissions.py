"""Sends pod admission requests to the webhook from a separate process, and prints how long each answer took."""

import http.client
import itertools
import json
import ssl
import sys
import time
import uuid
from pathlib import Path
from urllib.parse import urlsplit

from sandbox.api import Json

_PAUSE = 0.05  # Seconds between requests.


def review_of(pod: Json) -> Json:
    """Build an AdmissionReview for another replica of this pod. It is too small, so the webhook has to patch it."""
    metadata = {key: pod["metadata"][key] for key in ("generateName", "namespace", "labels", "ownerReferences")}
    spec = {key: value for key, value in pod["spec"].items() if key != "nodeName"}
    spec["containers"] = [each | {"resources": {"requests": {"cpu": "10m"}}} for each in spec["containers"]]
    request = {
        "uid": str(uuid.uuid4()),
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "namespace": metadata["namespace"],
        "operation": "CREATE",
        "userInfo": {"username": "benchmark"},
        "object": {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec},
        "dryRun": True,
    }
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}


def main(url: str, reviews: Path) -> None:
    address = urlsplit(url)
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    connection = http.client.HTTPSConnection(address.netloc, context=context)
    connection.connect()
    for review in itertools.cycle(reviews.read_bytes().splitlines()):
        began = time.perf_counter()
        connection.request("POST", address.path, review, {"Content-Type": "application/json"})
        assert json.loads(connection.getresponse().read())["response"]["allowed"]
        print(time.perf_counter() - began, flush=True)
        time.sleep(_PAUSE)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
