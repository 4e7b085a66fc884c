"""Other shapes of work, most at two sizes, so that a cost that outgrows its work shows."""

import time
from collections.abc import Callable

from benchmarks import web_apps
from benchmarks.run import Figures, Run, fresh_run, named
from tests.rig.api import obj, rule
from tests.rig.samples import config, pod_spec

Workload = Callable[[Run, int], Figures]
SMALL_PARENTS = 100
CPU = "manager CPU seconds"
# Starting costs the same at every size, and would hide a cost that grows too fast.
WORK_CPU = "CPU seconds beyond a bare start"
CLOCK_TICK = 0.01


def at_size(command: list[str], title: str, workload: Workload, size: int) -> Figures:
    with fresh_run(command, f"{title} at {size}") as run:
        run.start()
        bare = run.manager.wait_ready().cpu_seconds()
        run.stop()
        figures = workload(run, size)
        return figures | {WORK_CPU: max(figures[CPU] - bare, CLOCK_TICK)} | run.health()


def at_two_sizes(command: list[str], title: str, workload: Workload, low: int, high: int) -> Figures:
    """Growth is the CPU for each unit of size, large over small: above 1 is worse than linear."""
    small, large = (at_size(command, title, workload, size) for size in (low, high))
    growth = {
        "growth of CPU a unit": (large[WORK_CPU] / high) / (small[WORK_CPU] / low),
        "KiB for each further unit": (large["peak MiB"] - small["peak MiB"]) * 1024 / (high - low),
    }
    return named(f"{title} {low}", small) | named(f"{title} {high}", large) | named(title, growth)


def converge_then_edit(run: Run, parents: int, edit: Callable[[], object]) -> Figures:
    """Until the hook has seen every child up to date: from the start, and again after `edit`."""
    mark, began = run.cluster.audit_mark(), run.start()
    run.wait_for_parents(parents)
    figures = {"converge seconds": time.monotonic() - began}
    run.wait_for_quiet()
    calls = run.ask_hook()["calls"]
    run.ask_hook("/reset")
    began, cpu = time.monotonic(), run.manager.cpu_seconds()
    edit()
    run.wait_for_parents(parents)
    figures["edit seconds"] = time.monotonic() - began
    run.wait_for_quiet()
    return figures | {
        "edit CPU seconds": run.manager.cpu_seconds() - cpu,
        CPU: run.manager.cpu_seconds(),
        "API requests": run.requests_since(mark),
        "hook calls": calls + run.ask_hook()["calls"],
        "peak MiB": run.manager.peak_mib(),
    }


def config_controller(run: Run, **paths: str) -> None:
    spec = {
        "generateSelector": True,
        "parentResource": rule("Thing"),
        "childResources": [rule("ConfigMap", "InPlace")],
        "hooks": run.hooks(**paths),
    }
    run.api.create(obj("CompositeController", "configs", spec=spec))


def few_selected_pods(run: Run, pods: int) -> Figures:
    """A decorator that selects one Pod in a hundred. The edit touches one in ten."""

    def pod(n: int) -> dict:
        labels = {"stamp": "0", "picked": str(n % 100 == 0)}
        return obj("Pod", f"pod-{n}", labels=labels, spec=pod_spec())

    def edit() -> None:
        for n in range(0, pods, 10):
            run.api.patch("Pod", f"pod-{n}", metadata={"labels": {"stamp": "1"}})

    run.create_all(map(pod, range(pods)))
    spec = {
        "resources": [rule("Pod", labelSelector={"matchLabels": {"picked": "True"}})],
        "attachments": [rule("ConfigMap", "InPlace")],
        "hooks": run.hooks(sync="/decorate"),
    }
    run.api.create(obj("DecoratorController", "pods", spec=spec))
    return converge_then_edit(run, len(range(0, pods, 100)), edit)


def one_related_object(run: Run, parents: int) -> Figures:
    """Every parent copies one ConfigMap, which is then edited."""
    run.api.create(config("shared", stamp="0"))
    run.create_all(obj("Thing", f"copy-{n}", spec={}) for n in range(parents))
    config_controller(run, sync="/copy", customize="/customize")
    return converge_then_edit(run, parents, lambda: run.api.patch("ConfigMap", "shared", data={"stamp": "1"}))


def one_wide_parent(run: Run, children: int) -> Figures:
    """One parent with many children, all of which the edit changes."""
    run.api.create(obj("Thing", "wide", spec={"count": children, "stamp": "0"}))
    config_controller(run, sync="/wide")
    return converge_then_edit(run, 1, lambda: run.api.patch("Thing", "wide", spec={"stamp": "1"}))


def growth(command: list[str], parents: int) -> Figures:
    return at_two_sizes(command, "growth", web_apps.converge, parents, 10 * parents)


def decorator(command: list[str], parents: int) -> Figures:
    return at_two_sizes(command, "decorator", few_selected_pods, 5 * parents // 4, 5 * parents)


def related(command: list[str], parents: int) -> Figures:
    return at_two_sizes(command, "related", one_related_object, parents // 4, parents)


def children(command: list[str], parents: int) -> Figures:
    return at_two_sizes(command, "children", one_wide_parent, parents // 8, parents // 2)


def server_side(command: list[str], parents: int) -> Figures:
    applying = [*command, "--apply-strategy=server-side-apply"]
    return at_two_sizes(applying, "server_side", web_apps.converge, parents // 4, parents)


def small(command: list[str], _parents: int) -> Figures:
    return named(f"small {SMALL_PARENTS}", at_size(command, "small", web_apps.converge, SMALL_PARENTS))


STEPS: dict[str, Callable[[list[str], int], Figures]] = {
    step.__name__: step for step in (growth, decorator, related, children, server_side, small)
}
