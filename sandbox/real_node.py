"""Runs a real kubelet and containerd, isolated from the host by Linux namespaces."""

import os
import shutil
from pathlib import Path
from string import Template

from sandbox.api import Api
from sandbox.credentials import Credentials
from sandbox.image import IMAGE, NODE_FILES, build_image
from sandbox.network import NODE_IP
from sandbox.processes import Supervisor, run

REAL_NODE = "real-node"
KUBELET_PORT = 10250  # This port is always free, because the network is private.


def obstacle() -> str | None:
    """Return why a real kubelet cannot run on this machine, or None if it can."""
    if os.geteuid() != 0:
        return "it needs root"
    if not Path("/sys/fs/cgroup/memory").is_dir():
        return "it needs cgroup v1"
    if not os.access("/sys/fs/cgroup/memory", os.W_OK):
        return "it needs writable cgroups"
    tools = ("apt-get", "bash", "dpkg", "gcc", "hostname", "ip", "mount", "unshare")
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        return f"it needs {', '.join(missing)}"
    if run(["unshare", "--net", "--mount", "--cgroup", "true"], check=False).returncode != 0:
        return "it needs permission to create namespaces"
    return None


def start(
    supervisor: Supervisor,
    api: Api,
    credentials: Credentials,
    directory: Path,
    kubelet_dir: Path,
    runtime_root: Path,
    cgroups: dict[str, Path],
) -> None:
    for name in ("run", "var-lib", "var-log"):
        (directory / name).mkdir(parents=True)
    build_image(directory, busybox=next(runtime_root.glob("**/bin/busybox")))
    identity = credentials.issue("kubelet", f"CN=system:node:{REAL_NODE},O=system:nodes")
    settings = {
        "NODE_NAME": REAL_NODE,
        "NODE_IP": NODE_IP,
        "NODE_DIRECTORY": str(directory),
        "KUBELET_PORT": str(KUBELET_PORT),
        "KUBECONFIG": str(credentials.write_kubeconfig("kubelet", identity.as_user())),
        "AUTHORITY": str(credentials.authority),
        "SERVER_CERTIFICATE": str(credentials.server.certificate),
        "SERVER_KEY": str(credentials.server.key),
        "IMAGE": IMAGE,
        "RUNTIME_ROOT": str(runtime_root),
        "OOM_SCORE_ADJ": Path("/proc/self/oom_score_adj").read_text().strip(),
        "CGROUP_CONTROLLERS": " ".join(cgroups),
        "PATH": f"{kubelet_dir}:{runtime_root}/usr/bin:{runtime_root}/usr/sbin:{os.environ['PATH']}",
    }
    for name in ("containerd.toml", "kubelet.yaml", "bridge.conflist"):
        (directory / name).write_text(Template((NODE_FILES / name).read_text()).substitute(settings))
    node = supervisor.spawn("node", ["bash", NODE_FILES / "enter.sh", *cgroups.values()], settings)

    def is_ready() -> bool:
        response = api.request("GET", f"/api/v1/nodes/{REAL_NODE}")
        conditions = response.json()["status"].get("conditions", []) if response.ok else []
        return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)

    node.wait_ready(is_ready)
    # The node lifecycle controller would remove the not-ready taint, but it is turned off.
    api.patch(f"/api/v1/nodes/{REAL_NODE}", {"spec": {"taints": None}})
