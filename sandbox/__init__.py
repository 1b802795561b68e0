"""A throw-away Kubernetes cluster and Prometheus, run from plain binaries, for the tests and the demo."""

from sandbox.api import Api, ApiError
from sandbox.cluster import Sandbox
from sandbox.helm import helm
from sandbox.history import cadvisor_series
from sandbox.image import IMAGE
from sandbox.network import NODE_IP, free_port
from sandbox.processes import Process, wait_until
from sandbox.prometheus import Prometheus
from sandbox.real_node import REAL_NODE
from sandbox.remote_write import Series
from sandbox.simulated_node import FROZEN

__all__ = [
    "FROZEN",
    "IMAGE",
    "NODE_IP",
    "REAL_NODE",
    "Api",
    "ApiError",
    "Process",
    "Prometheus",
    "Sandbox",
    "Series",
    "cadvisor_series",
    "free_port",
    "helm",
    "wait_until",
]
