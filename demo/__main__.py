"""Starts the sandbox, sizes the workloads of a small example shop, and shows their sizes before and after."""

import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from rich import box as borders
from rich.console import Console
from rich.table import Table

from demo.usage import MEANS, generated_usage
from sandbox import Sandbox, free_port, wait_until
from sandbox.api import Json
from sandbox.processes import run

HERE = Path(__file__).parent
NAMESPACE = "shop"
console = Console(highlight=False, markup=False, width=None if sys.stdout.isatty() else 100)
started = time.monotonic()


def say(text: str) -> None:
    console.print(f"[{time.monotonic() - started:3.0f}s] {text}", style="dim")


def running_pods(box: Sandbox) -> list[Json] | None:
    """Return the demo's pods once all of them are running, and None until then."""
    pods: list[Json] = box.api.get(f"/api/v1/namespaces/{NAMESPACE}/pods")["items"]
    owners = [o for kind in ("deployments", "statefulsets") for o in box.api.get(f"/apis/apps/v1/{kind}")["items"]]
    wanted = sum(owner["spec"]["replicas"] for owner in owners if owner["metadata"]["namespace"] == NAMESPACE)
    return pods if [pod["status"]["phase"] for pod in pods] == ["Running"] * wanted else None


def show(title: str, pods: list[Json]) -> None:
    columns = ("Workload", "Pods", "Priority", "QoS class", "CPU request/limit", "Memory request/limit")
    table = Table(*columns, title=title, title_justify="left", box=borders.SIMPLE_HEAD)
    for app in MEANS:
        first, *others = (pod for pod in pods if pod["metadata"]["labels"]["app"] == app)
        resources = first["status"]["containerStatuses"][0]["resources"]
        sizes = (
            " / ".join(resources.get(side, {}).get(r, "-") for side in ("requests", "limits"))
            for r in ("cpu", "memory")
        )
        table.add_row(
            app, str(1 + len(others)), first["spec"]["priorityClassName"], first["status"]["qosClass"], *sizes
        )
    console.print("", table)


def show_conditions(box: Sandbox) -> None:
    status = box.api.get(f"/apis/verticalsizer.io/v1alpha1/namespaces/{NAMESPACE}/verticalsizers/shop")["status"]
    keys = ("hard", "used", "wanted", "missing")
    table = Table("Quota", "Resource", "Priority classes", *map(str.title, keys), box=borders.SIMPLE_HEAD)
    for quota in status["quotas"]:
        table.add_row(quota["name"], quota["resource"], ", ".join(quota["priorityClasses"]), *map(quota.get, keys))
    console.print(table)
    (limited,) = (condition for condition in status["conditions"] if condition["type"] == "QuotaLimited")
    console.print(f"QuotaLimited: {limited['message']}\n", style="yellow")
    console.print(f"$ kubectl -n {NAMESPACE} get vsz\n{box.kubectl('-n', NAMESPACE, 'get', 'vsz').stdout}")


def show_command(box: Sandbox, prometheus_url: str, arguments: list[str]) -> None:
    console.print(f"$ verticalsizer {' '.join(arguments)}", style="bold")
    settings = {"VERTICALSIZER_PROMETHEUS_URL": prometheus_url}
    result = run([sys.executable, "-m", "verticalsizer", *arguments], env=box.environment(settings), cwd=HERE.parent)
    console.print(result.stdout, soft_wrap=True)


def tour(box: Sandbox) -> None:
    say("Adding a simulated node: it reports sizes as a kubelet does, and runs no containers")
    box.add_simulated_node("simulated")
    box.kubectl("apply", "-f", HERE.parent / "crds", "-f", HERE / "shop.yaml")
    prometheus = box.start_prometheus()
    pods = wait_until("the pods to run", lambda: running_pods(box))
    say("Loading 8 days of generated usage into Prometheus")
    prometheus.write(generated_usage(NAMESPACE, {p["metadata"]["name"]: p["metadata"]["labels"]["app"] for p in pods}))
    show("Before", pods)
    for arguments in (["plan", "-f", "demo/sizers.yaml"], ["explain", "reports", "-f", "demo/sizers.yaml"]):
        show_command(box, prometheus.url, arguments)

    say("Applying demo/sizers.yaml and starting the operator")
    box.kubectl("apply", "-f", HERE / "sizers.yaml")
    command = [sys.executable, "-m", "verticalsizer", "run", f"--prometheus-url={prometheus.url}", "--interval=2s"]
    operator = box.spawn("operator", [*command, f"--webhook-url=https://127.0.0.1:{free_port()}"])
    operator.wait_ready(lambda: "started" in operator.log.read_text())
    say("Resizing in place, and replacing the database's pods one at a time to make them Guaranteed")
    for name in ("database", "shop"):
        box.kubectl("-n", NAMESPACE, "wait", "--for=condition=Sized", f"vsz/{name}", "--timeout=90s")
    show("After", wait_until("the pods to run", lambda: running_pods(box)))
    show_conditions(box)
    if sys.stdin.isatty() and sys.stdout.isatty():
        console.print(
            "The sandbox stays up until you press Ctrl-C. In another terminal, try:\n\n"
            f"  export KUBECONFIG={box.kubeconfig} PATH={box.bin_dir}:{Path(sys.executable).parent}:$PATH\n"
            f"  export VERTICALSIZER_PROMETHEUS_URL={prometheus.url}\n"
            f"  kubectl verticalsizer backtest -n {NAMESPACE} --strategy Adaptive --html backtest.html\n"
            f"  kubectl -n {NAMESPACE} describe vsz shop\n"
            f"""  kubectl -n {NAMESPACE} patch quota batch -p '{{"spec":{{"hard":{{"requests.cpu":"4"}}}}}}'\n"""
            f"  kubectl -n {NAMESPACE} get events --field-selector reason=Resized\n\n"
            f"The operator's log is {operator.log}",
            soft_wrap=True,
        )
        with suppress(KeyboardInterrupt):
            signal.pause()


if __name__ == "__main__":
    try:
        with Sandbox(progress=say) as sandbox:
            tour(sandbox)
    except KeyboardInterrupt:
        sys.exit(130)
    say("Stopped and cleaned up")
