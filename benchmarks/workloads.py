"""The workloads that run at two sizes. Each takes a fresh run and a size, and returns its figures."""

import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks import web_apps
from benchmarks.run import Figures, Meter, Run
from benchmarks.shapes import Shape, cost
from tests.rig.api import obj, rule
from tests.rig.samples import config, pod_spec

CONFIGS = rule("ConfigMap", "InPlace")
ROUND_TRIP_MS = 20
NARROW_CHILDREN = 4
PARENTS_A_CONTROLLER = 4
FAILING_SECONDS = 5
IDLE_SECONDS = 60
"""Long enough to include each controller's next heartbeat, which is due about a minute after its start."""


def thing(name: str, children: int, **labels: str) -> dict:
    """A parent for which the hook returns this many children, each with the parent's `stamp`."""
    return obj("Thing", name, labels=labels, spec={"count": children, "stamp": "0"})


def wide_and_narrow(children: int) -> list[dict]:
    """One parent with half of the children, and parents of four with the rest.

    Growth shows then, whether it follows the number of parents or the children of one.
    """
    narrow = children // 2 // NARROW_CHILDREN
    wide = thing("wide", children - narrow * NARROW_CHILDREN)
    return [wide, *(thing(f"narrow-{n}", NARROW_CHILDREN) for n in range(narrow))]


def settle(run: Run, parents: int) -> None:
    """Wait until this many parents have their children, and nothing more happens."""
    run.wait_for_parents(parents)
    run.wait_for_quiet()


def converge_then_edit(run: Run, units: int, parents: int, edit: Callable[[], object]) -> Figures:
    """Until the hook has seen every child up to date: from the start, and again after `edit`."""
    mark = run.cluster.audit_mark()
    began = run.start()
    run.wait_for_parents(parents)
    converge_seconds = time.monotonic() - began
    run.wait_for_quiet()
    calls = run.ask_hook()["calls"]

    editing = Meter(run)
    began = time.monotonic()
    edit()
    run.wait_for_parents(parents)
    edit_seconds = time.monotonic() - began
    run.wait_for_quiet()
    return {
        "converge seconds": converge_seconds,
        "edit seconds": edit_seconds,
        "API requests a unit": run.requests_since(mark) / units,
        "hook calls a unit": (calls + editing.hook_calls()) / units,
        **cost(run.manager.cpu_seconds() - run.bare_cpu, units),
    }


def create_then_restamp(run: Run, children: int, parents: list[dict]) -> Figures:
    """Converge these parents, then change every child of each."""

    def edit() -> None:
        for parent in parents:
            run.api.patch("Thing", parent["metadata"]["name"], spec={"stamp": "1"})

    run.create_all(parents)
    return converge_then_edit(run, children, len(parents), edit)


def many_apps(run: Run, parents: int) -> Figures:
    """The main workload's converging."""
    run.measure_bare_start()
    figures = web_apps.converge(run, parents)
    return figures | cost(figures["CPU seconds"] - run.bare_cpu, parents)


def few_selected_pods(run: Run, pods: int) -> Figures:
    """A decorator that selects one Pod in a hundred. The edit touches one in ten."""

    def pod(n: int) -> dict:
        labels = {"stamp": "0", "picked": str(n % 100 == 0)}
        return obj("Pod", f"pod-{n}", labels=labels, spec=pod_spec())

    def edit() -> None:
        for n in range(0, pods, 10):
            run.api.patch("Pod", f"pod-{n}", metadata={"labels": {"stamp": "1"}})

    run.measure_bare_start()
    run.create_all(map(pod, range(pods)))
    spec = {
        "resources": [rule("Pod", labelSelector={"matchLabels": {"picked": "True"}})],
        "attachments": [CONFIGS],
        "hooks": run.hooks(sync="/decorate"),
    }
    run.api.create(obj("DecoratorController", "pods", spec=spec))
    return converge_then_edit(run, pods, len(range(0, pods, 100)), edit)


def one_related_object(run: Run, parents: int) -> Figures:
    """Every parent copies one ConfigMap, which is then edited."""
    run.measure_bare_start()
    run.api.create(config("shared", stamp="0"))
    run.create_all(obj("Thing", f"copy-{n}", spec={}) for n in range(parents))
    run.create_controller("copies", run.hooks(sync="/copy", customize="/shared"), CONFIGS)
    edit = partial(run.api.patch, "ConfigMap", "shared", data={"stamp": "1"})
    return converge_then_edit(run, parents, parents, edit)


def one_wide_parent(run: Run, children: int) -> Figures:
    """One parent with many children, all of which the edit changes."""
    run.measure_bare_start()
    run.create_controller("configs", run.hooks(sync="/configs"), CONFIGS)
    return create_then_restamp(run, children, [thing("wide", children)])


def recreated_children(run: Run, children: int) -> Figures:
    """Children that are created, and then deleted and created again for an edit."""
    run.measure_bare_start()
    run.create_controller("configs", run.hooks(sync="/configs"), rule("ConfigMap", "Recreate"))
    return create_then_restamp(run, children, wide_and_narrow(children))


def ordered_children(run: Run, children: int) -> Figures:
    """Children in four tiers, where each depends on one of the tier before."""
    run.measure_bare_start()
    run.create_controller("tiers", run.hooks(sync="/tiers"), CONFIGS)
    return create_then_restamp(run, children, wide_and_narrow(children))


def patched_objects(run: Run, targets: int) -> Figures:
    """Parents that set a field on each of their related objects, and then change it."""
    run.measure_bare_start()
    parents = wide_and_narrow(targets)
    for parent in parents:
        name = parent["metadata"]["name"]
        numbers = range(parent["spec"]["count"])
        run.create_all(obj("ConfigMap", f"{name}-{n}", labels={"for": name}) for n in numbers)
    hooks = run.hooks(sync="/patch", customize="/labelled")
    run.create_controller("patches", hooks, patchResources=[rule("ConfigMap")])
    return create_then_restamp(run, targets, parents)


def far_server(run: Run, children: int) -> Figures:
    """A wide parent's children are created, then updated while a narrow parent is edited again and again."""
    run.move_server_away(ROUND_TRIP_MS)
    run.create_all([thing("wide", 0), thing("narrow", 1)])
    run.create_controller("configs", run.hooks(sync="/configs"), CONFIGS)
    run.start()
    settle(run, 2)
    alone = [run.time_edit("narrow", stamp=f"alone-{n}") for n in range(5)]

    meter = Meter(run)
    create_seconds = run.time_edit("wide", count=children, stamp="1")
    run.wait_for_quiet()
    create_cpu = meter.cpu_seconds()
    meanwhile: list[float] = []
    with ThreadPoolExecutor(1) as pool:
        update = pool.submit(run.time_edit, "wide", stamp="2")
        while not meanwhile or not update.done():
            meanwhile.append(run.time_edit("narrow", stamp=f"meanwhile-{len(meanwhile)}"))
    return {
        "create seconds": create_seconds,
        "update seconds": update.result(),
        "narrow edit alone, median ms": statistics.median(alone) * 1000,
        "narrow edit meanwhile, median ms": statistics.median(meanwhile) * 1000,
        "narrow edit meanwhile, slowest ms": max(meanwhile) * 1000,
        # Of creating alone, since the narrow edits are the more, the longer the update takes.
        **cost(create_cpu, children),
    }


def rollout(method: str, run: Run, children: int) -> Figures:
    """One parent's children move to a new revision, one at a time."""
    run.api.create(thing("rolling", children))
    run.create_controller("configs", run.hooks(sync="/configs"), rule("ConfigMap", method))
    run.start()
    settle(run, 1)
    meter = Meter(run)
    seconds = run.time_edit("rolling", stamp="1")
    run.wait_for_quiet()
    return {
        "seconds": seconds,
        "CPU seconds": meter.cpu_seconds(),
        "API requests a unit": meter.requests() / children,
        "hook calls a unit": meter.hook_calls() / children,
        **cost(meter.cpu_seconds(), children),
    }


def failing_hook(run: Run, parents: int) -> Figures:
    """The hook answers 500 for every parent: until each has failed, and for some seconds of retries."""
    run.measure_bare_start()
    run.create_all(thing(f"failing-{n}", 1) for n in range(parents))
    run.create_controller("failing", run.hooks(sync="/fail"), CONFIGS)
    meter = Meter(run)
    run.start()
    run.wait(lambda: run.ask_hook()["parents"] == parents, "every parent has failed")
    time.sleep(FAILING_SECONDS)
    calls = meter.hook_calls()
    return {
        # By the call, since a busy manager retries less often.
        **cost(meter.cpu_seconds() - run.bare_cpu, calls),
        "hook calls a parent": calls / parents,
        "API requests a parent": meter.requests() / parents,
    }


def respelt_restart(run: Run, children: int) -> Figures:
    """A restart over converged Deployments, for which the hook says `1000m` and the server stores `1`."""
    run.measure_bare_start()
    parents = wide_and_narrow(children)
    run.create_all(parents)
    run.create_controller("respelt", run.hooks(sync="/respelt"), rule("Deployment", "InPlace"))
    run.start()
    settle(run, len(parents))
    run.stop()
    meter = Meter(run)
    began = run.start()
    # The hook is called before the dry runs, so only a later sync shows that those are done.
    run.wait_for_parents(len(parents))
    run.time_edit("wide", stamp="1")
    seconds = time.monotonic() - began
    run.wait_for_quiet()
    return {
        "seconds": seconds,
        "API requests a unit": meter.requests() / children,
        **cost(meter.cpu_seconds() - run.bare_cpu, children),
    }


def many_controllers(run: Run, controllers: int) -> Figures:
    """Controllers of one kind of parent, each of which selects four, converging from a start."""
    run.measure_bare_start()
    seconds = start_controllers(run, controllers)
    return {"seconds": seconds, **cost(run.manager.cpu_seconds() - run.bare_cpu, controllers)}


def idle_controllers(run: Run, controllers: int) -> Figures:
    """The same controllers once they have converged, with nothing to do."""
    start_controllers(run, controllers)
    run.stop_probing()
    # A controller's status follows its last sync by a few seconds.
    time.sleep(5)
    meter = Meter(run)
    time.sleep(IDLE_SECONDS)
    return {
        "percent of a core": meter.cpu_seconds() * 100 / IDLE_SECONDS,
        "API requests": meter.requests(),
        **cost(meter.cpu_seconds(), controllers),
    }


def start_controllers(run: Run, controllers: int) -> float:
    """Start the manager over this many controllers, and return the seconds that they took to converge."""
    for team in (f"team-{n}" for n in range(controllers)):
        run.create_all(thing(f"{team}-{n}", 1, team=team) for n in range(PARENTS_A_CONTROLLER))
        selected = rule("Thing", labelSelector={"matchLabels": {"team": team}})
        run.create_controller(team, run.hooks(sync="/configs"), CONFIGS, parentResource=selected)
    began = run.start()
    run.wait_for_parents(controllers * PARENTS_A_CONTROLLER)
    seconds = time.monotonic() - began
    run.wait_for_quiet()
    return seconds


def ownerless_edits(run: Run, parents: int) -> Figures:
    """As many ownerless Secrets as parents are edited. Each parent's `NotIn` selector rules them all out."""

    def parent(name: str) -> dict:
        excluded = {"key": "tier", "operator": "NotIn", "values": ["ownerless", name]}
        return obj(
            "Thing", name, spec={"count": 0, "stamp": "0", "selector": {"matchExpressions": [excluded]}}
        )

    run.create_all(obj("Secret", f"ownerless-{n}", labels={"tier": "ownerless"}) for n in range(parents))
    run.create_all(parent(f"choosy-{n}") for n in range(parents))
    run.create_controller("choosy", run.hooks(sync="/configs"), rule("Secret"), generateSelector=False)
    run.start()
    settle(run, parents)
    run.stop_probing()
    meter = Meter(run)
    for n in range(parents):
        run.api.patch("Secret", f"ownerless-{n}", metadata={"labels": {"edited": "yes"}})
    run.wait_for_quiet()
    return {"hook calls": meter.hook_calls(), **cost(meter.cpu_seconds(), parents)}


SERVER_SIDE = ("--apply-strategy=server-side-apply",)
SHAPES = (
    Shape("growth", "Parent with four children", many_apps, 500, 5000),
    Shape("server_side", "The same, by server-side apply", many_apps, 250, 1000, SERVER_SIDE),
    Shape("decorator", "Pod, of which 1% are selected", few_selected_pods, 2500, 10000),
    Shape("related", "Parent that shares one related object", one_related_object, 500, 2000),
    Shape("children", "Child of a single parent", one_wide_parent, 250, 1000),
    Shape("wide", "The same, with the server 20 ms away", far_server, 125, 500),
    Shape("rollout", "Child in a `RollingInPlace` rollout", partial(rollout, "RollingInPlace"), 30, 300),
    Shape("rollout_recreate", "The same, by `RollingRecreate`", partial(rollout, "RollingRecreate"), 30, 300),
    Shape("recreate", "Child under `Recreate`", recreated_children, 200, 1000),
    Shape("ordered", "Child with `depends-on`", ordered_children, 200, 1000),
    Shape("patches", "Patched object", patched_objects, 200, 1000),
    Shape("respelt", "Child with a respelt value, in a restart", respelt_restart, 200, 1000),
    Shape("failing", "Failed sync; the sizes are parents", failing_hook, 200, 2000),
    Shape("controllers", "Controller with four parents, converging", many_controllers, 5, 50),
    Shape("idle", f"The same, idle for {IDLE_SECONDS} s", idle_controllers, 5, 50),
    Shape("not_in", "Edit of an ownerless object, and parent with `NotIn`", ownerless_edits, 200, 1000),
)
