"""Makes the real API server answer the operator with 429, through API Priority and Fairness."""

import http.client
import ssl
from contextlib import closing, contextmanager

from sandbox import wait_until

NAME = "throttled"  # Of the FlowSchema and of its priority level.
_API = "/apis/flowcontrol.apiserver.k8s.io/v1"
_SLOW_CLIENT = {"kind": "User", "user": {"name": "slow-client"}}
_AS_SLOW_CLIENT = {"Impersonate-User": "slow-client"}
_OPERATOR = {"kind": "ServiceAccount", "serviceAccount": {"namespace": "verticalsizer", "name": "verticalsizer"}}


@contextmanager
def operator_throttled(box):
    """Put the operator's ServiceAccount into a priority level whose only seat is taken, for less than a minute.

    Even a level with no shares runs one request at a time, so a slow client has to take that seat first.
    """
    api, flow_schema = box.api, f"{_API}/flowschemas/{NAME}"
    limited = {"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}}
    named = {"metadata": {"name": NAME}}
    try:
        api.create(f"{_API}/prioritylevelconfigurations", named | {"spec": {"type": "Limited", "limited": limited}})
        uid = api.create(f"{_API}/flowschemas", named | _routing(_SLOW_CLIENT))["metadata"]["uid"]
        wait_until("the FlowSchema to apply", lambda: _slow_clients_flow_schema(api) == uid)
        with closing(_unfinished_request(box)):
            seats = f'apiserver_flowcontrol_current_executing_requests{{flow_schema="{NAME}"'
            wait_until("the slow client to take the seat", lambda: api.metric(seats))
            api.patch(flow_schema, _routing(_SLOW_CLIENT, _OPERATOR))
            yield
    finally:
        api.request("DELETE", flow_schema)
        api.request("DELETE", f"{_API}/prioritylevelconfigurations/{NAME}")


def rejections(api):
    return api.metric(f'apiserver_flowcontrol_rejected_requests_total{{flow_schema="{NAME}"')


def _routing(*subjects):
    everything = {key: ["*"] for key in ("verbs", "apiGroups", "resources", "namespaces")} | {"clusterScope": True}
    rules = [{"subjects": list(subjects), "resourceRules": [everything]}]
    return {"spec": {"priorityLevelConfiguration": {"name": NAME}, "matchingPrecedence": 50, "rules": rules}}


def _slow_clients_flow_schema(api):
    answer = api.session.get(f"{api.url}/api/v1/namespaces/default", headers=_AS_SLOW_CLIENT, timeout=60)
    return answer.headers["X-Kubernetes-PF-FlowSchema-UID"]


def _unfinished_request(box):
    """Return a connection on which the API server waits for the body of a request."""
    context = ssl.create_default_context(cafile=box.credentials.authority)
    context.load_cert_chain(*box.credentials.admin)
    connection = http.client.HTTPSConnection("127.0.0.1", box.api_port, context=context)
    headers = _AS_SLOW_CLIENT | {"Content-Type": "application/json", "Content-Length": "2"}
    connection.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", headers=headers)
    return connection
