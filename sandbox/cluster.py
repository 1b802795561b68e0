"""The Sandbox class, which starts the parts of the cluster and shuts them down again."""

import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial
from pathlib import Path
from signal import SIGHUP, SIGINT, SIGKILL, SIGTERM
from typing import Self

from sandbox import control_plane, network, programs, real_node, signals
from sandbox.api import Api, Json
from sandbox.cgroups import child_cgroups
from sandbox.credentials import Credentials
from sandbox.processes import Argv, Process, Supervisor, run
from sandbox.prometheus import Prometheus, VictoriaMetrics, cadvisor_job, prometheus_argv
from sandbox.simulated_node import SimulatedNode


class Sandbox:
    """A context manager that runs a real Kubernetes control plane.

    With `real_node`, the thread that enters it moves to a private network namespace, as do the threads and processes
    that it starts.
    """

    def __init__(self, real_node: bool = False, progress: programs.Progress = lambda text: None) -> None:
        self.real_node, self._progress = real_node, progress
        self._cleanup, self._signal_handlers = ExitStack(), ExitStack()
        self._simulated_nodes: dict[str, SimulatedNode] = {}

    @staticmethod
    def real_node_obstacle() -> str | None:
        """Return why a real kubelet cannot run on this machine, or None if it can."""
        return real_node.obstacle()

    def __enter__(self) -> Self:
        try:
            self._signal_handlers.enter_context(signals.handling(signals.terminate, SIGTERM, SIGHUP))
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        # A second Ctrl-C must not interrupt the clean-up. The original signal handlers are restored last.
        with self._signal_handlers, signals.handling(lambda *_: None, SIGINT, SIGTERM, SIGHUP), self._cleanup:
            for node in self._simulated_nodes.values():
                node.stop()

    def _start(self) -> None:
        if self.real_node and (obstacle := real_node.obstacle()):
            raise RuntimeError(f"a real node cannot run here: {obstacle}")
        self.bin_dir = programs.control_plane(self._progress)
        self.directory = Path(tempfile.mkdtemp(prefix="verticalsizer-")).absolute()
        self._cleanup.callback(shutil.rmtree, self.directory)
        if self.real_node:
            kubelet_dir, runtime_root = programs.kubelet(self._progress), programs.container_runtime(self._progress)
            cgroups = self._cleanup.enter_context(child_cgroups())
            self._host_network = self._cleanup.enter_context(network.private_network())

        self.api_port = network.free_port()
        url = f"https://127.0.0.1:{self.api_port}"
        credentials = self.credentials = Credentials(self.directory / "credentials", url)
        self.kubeconfig = credentials.write_kubeconfig("admin", credentials.admin.as_user())
        self.api = Api(url, credentials)
        self._cleanup.callback(self.api.session.close)
        supervisor = self._supervisor = Supervisor(self.directory / "logs", self.kubeconfig)
        self._cleanup.callback(supervisor.close)

        self._progress("Starting etcd and the API server")
        etcd_url = control_plane.start_etcd(supervisor, self.bin_dir, self.directory)
        self._start_api_server = partial(
            control_plane.start_api_server, supervisor, self.bin_dir, self.api, credentials, etcd_url, self.real_node
        )
        self._api_server = self._start_api_server()
        self._progress("Starting the controller manager and the scheduler")
        self._start_controllers = partial(
            control_plane.start_controllers,
            supervisor,
            self.bin_dir,
            self.directory,
            self.api,
            credentials,
            self.kubeconfig,
        )
        self._controllers = self._start_controllers()
        if self.real_node:
            self._progress("Starting containerd and the kubelet")
            directory = self.directory / "node"
            real_node.start(supervisor, self.api, credentials, directory, kubelet_dir, runtime_root, cgroups)

    def kubectl(
        self, *args: str | Path, stdin: str | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        settings = {"KUBECACHEDIR": str(self.directory / "kubectl-cache"), "KUBERC": "off"}
        return run([self.bin_dir / "kubectl", *args], stdin, check, env=self._supervisor.environment(settings))

    def install(self, checkout: Path) -> None:
        """Apply the CRDs and manifests, scaled to zero. The caller starts the operator, under its ServiceAccount."""
        self.kubectl("apply", "-f", checkout / "crds", "-f", checkout / "deploy")
        self.kubectl("scale", "-n", "verticalsizer", "deployment/verticalsizer", "--replicas=0")
        self.kubectl("wait", "--for=condition=Established", "-f", checkout / "crds")

    def environment(self, overrides: Mapping[str, str]) -> dict[str, str]:
        """Return the environment variables for a command that should use the sandbox as its cluster."""
        return self._supervisor.environment(overrides)

    def kubeconfig_for(self, namespace: str, service_account: str) -> Path:
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{service_account}/token"
        token = self.api.create(path, {"spec": {"expirationSeconds": 24 * 3600}})["status"]["token"]
        return self.credentials.write_kubeconfig(f"{namespace}.{service_account}", {"token": token}, namespace)

    def add_simulated_node(
        self,
        name: str,
        cpu: str = "64",
        memory: str = "256Gi",
        labels: Mapping[str, str] | None = None,
        taints: Sequence[Json] | None = None,
    ) -> None:
        node = SimulatedNode(self.api, name, {"cpu": cpu, "memory": memory})
        node.register(labels or {}, taints or [])
        if deleted_namesake := self._simulated_nodes.get(name):
            deleted_namesake.stop()
        self._simulated_nodes[name] = node
        node.start()

    def load_image(self, archive: Path) -> None:
        """Import a Docker image archive into the real node's containerd."""
        ctr, socket = programs.container_runtime(self._progress) / "usr/bin/ctr", "node/run/containerd/containerd.sock"
        run([ctr, "--address", self.directory / socket, "--namespace", "k8s.io", "images", "import", archive])

    def spawn(self, name: str, argv: Argv, env: Mapping[str, str] | None = None) -> Process:
        """Start a child that ends with the sandbox. `env` adds to our own environment and the admin KUBECONFIG."""
        return self._supervisor.spawn(name, argv, env)

    def start_prometheus(
        self,
        *extra_flags: str,
        scrape_kubelet: bool = False,
        targets: Sequence[str] = (),
        query_log: Path | None = None,
    ) -> Prometheus:
        """Start a new, empty Prometheus. `targets` are the HOST:PORT of operators to scrape."""
        if scrape_kubelet and not self.real_node:
            raise ValueError("scrape_kubelet needs Sandbox(real_node=True)")
        self._progress("Starting Prometheus")
        jobs = [cadvisor_job(self.credentials, real_node.KUBELET_PORT)] if scrape_kubelet else []
        directory = Path(tempfile.mkdtemp(prefix="prometheus-", dir=self.directory))
        jobs += [{"job_name": "verticalsizer", "scrape_interval": "1s", "static_configs": [{"targets": list(targets)}]}]
        # With a real node, Prometheus listens on the node's address, so that pods can reach it.
        address = f"{network.NODE_IP if self.real_node else '127.0.0.1'}:{network.free_port()}"
        argv = [*prometheus_argv(self.bin_dir, directory, address, jobs, query_log), *extra_flags]
        prometheus = Prometheus(self._supervisor, argv, f"http://{address}")
        prometheus.start()
        return prometheus

    def start_victoria_metrics(self, *extra_flags: str) -> Prometheus:
        """Start a new, empty VictoriaMetrics. It is Debian's build, so installing it needs apt-get."""
        with self.host_network():
            program = programs.victoria_metrics(self._progress)
        address, directory = f"127.0.0.1:{network.free_port()}", tempfile.mkdtemp(dir=self.directory)
        argv = [str(program), f"-httpListenAddr={address}", f"-storageDataPath={directory}", *extra_flags]
        server = VictoriaMetrics(self._supervisor, argv, f"http://{address}")
        server.start()
        return server

    def restart_api_server(self, *extra_flags: str) -> None:
        """Kill and restart the API server, together with the controller manager and the scheduler.

        In a real cluster those two exit when they lose their Lease. If they were left running here, they would lag for
        minutes.
        """
        for process in (self._api_server, *self._controllers):
            process.stop(SIGKILL)
        self._api_server = self._start_api_server(*extra_flags)
        self._controllers = self._start_controllers()

    def host_network(self) -> AbstractContextManager[None]:
        """Return a context manager that puts this thread back on the machine's own network."""
        return network.visit_network(self._host_network) if self.real_node else nullcontext()
