"""Starts etcd, the API server, the controller manager and the scheduler."""

from pathlib import Path
from urllib.parse import urlsplit

from sandbox.api import Api
from sandbox.credentials import Credentials
from sandbox.network import NODE_IP, direct_session, free_port
from sandbox.processes import Process, Supervisor


def start_etcd(supervisor: Supervisor, bin_dir: Path, directory: Path) -> str:
    url, peer_url = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
    flags = [
        f"--data-dir={directory / 'etcd'}",
        "--unsafe-no-fsync",
        f"--listen-client-urls={url}",
        f"--advertise-client-urls={url}",
        f"--listen-peer-urls={peer_url}",
        f"--initial-advertise-peer-urls={peer_url}",
        f"--initial-cluster=default={peer_url}",
    ]
    etcd = supervisor.spawn("etcd", [bin_dir / "etcd", *flags])
    with direct_session() as session:
        etcd.wait_ready(lambda: session.get(f"{url}/health", timeout=5).ok)
    return url


def start_api_server(
    supervisor: Supervisor,
    bin_dir: Path,
    api: Api,
    credentials: Credentials,
    etcd_url: str,
    serve_pods: bool,
    *extra_flags: str,
) -> Process:
    private_network = [f"--advertise-address={NODE_IP}", "--bind-address=0.0.0.0"]
    # There is no kube-proxy, so a webhook's Service cannot be reached at its cluster IP.
    private_network.append("--enable-aggregator-routing")
    loopback = ["--advertise-address=127.0.0.1", "--bind-address=127.0.0.1", "--endpoint-reconciler-type=none"]
    flags = [
        *(private_network if serve_pods else loopback),
        f"--secure-port={urlsplit(api.url).port}",
        f"--etcd-servers={etcd_url}",
        f"--tls-cert-file={credentials.server.certificate}",
        f"--tls-private-key-file={credentials.server.key}",
        f"--client-ca-file={credentials.authority}",
        "--authorization-mode=Node,RBAC",
        "--service-cluster-ip-range=10.96.0.0/24",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={credentials.token_key}",
        f"--service-account-signing-key-file={credentials.token_key}",
        "--kubelet-preferred-address-types=InternalIP",
        f"--kubelet-client-certificate={credentials.admin.certificate}",
        f"--kubelet-client-key={credentials.admin.key}",
    ]
    server = supervisor.spawn("kube-apiserver", [bin_dir / "kube-apiserver", *flags, *extra_flags])
    server.wait_ready(lambda: api.request("GET", "/readyz").ok)
    return server


def start_controllers(
    supervisor: Supervisor, bin_dir: Path, directory: Path, api: Api, credentials: Credentials, kubeconfig: Path
) -> tuple[Process, Process]:
    common = [f"--kubeconfig={kubeconfig}", "--secure-port=0", "--leader-elect=false"]
    common += ["--kube-api-qps=200", "--kube-api-burst=400"]
    flags = [
        "--controllers=*,-node-lifecycle-controller",  # That one would evict the pods of simulated nodes.
        f"--service-account-private-key-file={credentials.token_key}",
        f"--root-ca-file={credentials.authority}",
        f"--flex-volume-plugin-dir={directory / 'flex'}",
    ]
    scheduler = supervisor.spawn("kube-scheduler", [bin_dir / "kube-scheduler", *common])
    manager = supervisor.spawn("kube-controller-manager", [bin_dir / "kube-controller-manager", *common, *flags])
    manager.wait_ready(lambda: api.request("GET", "/api/v1/namespaces/default/serviceaccounts/default").ok)
    scheduler.wait_ready(lambda: True)  # It serves no port, so we can only check that it is still running.
    return manager, scheduler
