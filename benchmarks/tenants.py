"""The main workload spread over many namespaces, written as the daemon and as each namespace's account."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from benchmarks import off_and_on, web_apps
from benchmarks.program import Program
from benchmarks.run import Figures, Run, fresh_run
from tests.rig.api import RBAC, obj

PARENTS_A_NAMESPACE = 10
ACCOUNT = "deployer"
SPEC_FIELDS = {"off": {}, "on": {"impersonate": {"serviceAccountName": ACCOUNT}}}
_ESTABLISHED = "01"


def measure(program: Program, parents: int) -> Figures:
    """Converge the same objects with and without impersonation, each time on a new control plane."""
    return off_and_on.compare("Impersonation", partial(_measure_once, program, parents))


def _measure_once(program: Program, parents: int, state: str) -> Figures:
    namespaces = max(2, parents // PARENTS_A_NAMESPACE)
    with fresh_run(
        program, f"impersonation {state}: {parents:,} parents in {namespaces:,} namespaces"
    ) as run:
        figures = converge(run, parents, namespaces, **SPEC_FIELDS[state])
    accounts = namespaces if state == "on" else 0
    assert figures["impersonated accounts"] == accounts, (
        "the children were not written by the expected accounts"
    )
    return figures


def converge(run: Run, parents: int, namespaces: int, **spec: object) -> Figures:
    """From the manager's start until every parent has its children and its status."""
    tenants = [f"tenant-{n}" for n in range(namespaces)]
    children = web_apps.RULES
    granted = {"apiGroups": ["", "apps"], "resources": [child["resource"] for child in children]}
    run.api.create(obj("ClusterRole", ACCOUNT, rules=[granted | {"verbs": ["create", "update", "delete"]}]))
    run.create_all(obj("Namespace", tenant) for tenant in tenants)
    run.create_all(map(binding, tenants))
    run.create_all(app(f"app-{n}", tenants[n % namespaces]) for n in range(parents))
    run.create_controller("apps", run.hooks(sync="/sync"), *children, **spec)

    mark = run.cluster.audit_mark()
    everywhere = run.api.within("")
    run.start()
    with counting_connections(run) as counts:
        run.wait_for_parents(parents)
        run.wait(lambda: all(each["status"]["ready"] for each in everywhere.list("Thing")), "every status")
        run.wait_for_quiet()
    users = {request["user"] for request in run.cluster.requests_since(mark)}
    return {
        "CPU seconds": run.manager.cpu_seconds(),
        "peak MiB": run.manager.peak_mib(),
        "API requests a parent": run.requests_since(mark) / parents,
        "most connections to the API server": max(counts),
        "impersonated accounts": sum(user.startswith("system:serviceaccount:") for user in users),
        **run.health(),
    }


def app(name: str, namespace: str) -> dict:
    parent = web_apps.app(name)
    parent["metadata"]["namespace"] = namespace
    return parent


def binding(tenant: str) -> dict:
    role = {"apiGroup": RBAC.partition("/")[0], "kind": "ClusterRole", "name": ACCOUNT}
    subject = {"kind": "ServiceAccount", "namespace": tenant, "name": ACCOUNT}
    return obj("RoleBinding", ACCOUNT, namespace=tenant, roleRef=role, subjects=[subject])


@contextmanager
def counting_connections(run: Run) -> Iterator[list[int]]:
    """Count the manager's connections to the API server four times a second."""
    counts: list[int] = []
    done = threading.Event()

    def count() -> None:
        while not done.wait(0.25):
            counts.append(connections(run.manager.process.pid, run.cluster.port))

    counter = threading.Thread(target=count, daemon=True)
    counter.start()
    try:
        yield counts
    finally:
        done.set()
        counter.join()


def connections(pid: int, port: int) -> int:
    """How many TCP connections a process has to a port."""
    sockets = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            sockets.add(str(descriptor.readlink()))
    rows = (line.split() for line in Path(f"/proc/{pid}/net/tcp").read_text().splitlines()[1:])
    return sum(
        remote.endswith(f":{port:04X}") and state == _ESTABLISHED and f"socket:[{inode}]" in sockets
        for _, _, remote, state, _, _, _, _, _, inode, *_ in rows
    )
