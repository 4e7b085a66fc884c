"""One scenario's namespace, hooks, controllers and manager."""

import subprocess
import time
import uuid
from contextlib import suppress
from pathlib import Path

from tests.rig.api import obj, rule
from tests.rig.cluster import Cluster
from tests.rig.hooks import Hook, HookServer
from tests.rig.manager import METACONTROLLER, Manager, run
from tests.rig.waiting import eventually

UNTHROTTLED = ("--client-go-qps=2000", "--client-go-burst=4000", "--discovery-interval=1s")
WRITES = {"create", "update", "patch", "delete"}
BOOKKEEPING = {
    "events",
    "leases",
    "compositecontrollers",
    "decoratorcontrollers",
    "selfsubjectaccessreviews",
    "selfsubjectrulesreviews",
}


class Scene:
    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self.cluster, self.folder = cluster, folder
        self.name = f"case-{uuid.uuid4().hex[:8]}"
        self.api = self.namespace(self.name)
        self.server = HookServer()
        self.managers: list[Manager] = []

    def namespace(self, name: str, **labels: str):
        self.cluster.api.create(obj("Namespace", name, labels=labels))
        return self.cluster.api.within(name)

    def hook(self, answer) -> Hook:
        return self.server.add(answer)

    def start(
        self,
        *flags: str,
        program: str | None = None,
        kubeconfig: Path | None = None,
        env: dict[str, str] | None = None,
    ) -> Manager:
        manager = Manager(
            program or METACONTROLLER,
            kubeconfig or self.cluster.kubeconfig("manager"),
            self.folder / f"manager-{len(self.managers)}.log",
            *UNTHROTTLED,
            *flags,
            env=env,
        )
        self.managers.append(manager)
        return manager.wait_ready()

    def run(self, *args: str | Path, stdin: str = "") -> subprocess.CompletedProcess:
        """Run one `metacontroller` command against the cluster, as "manager"."""
        return run(*args, stdin=stdin, env={"KUBECONFIG": str(self.cluster.kubeconfig("manager"))})

    def composite(
        self, sync: Hook | dict, *children: dict, parent=None, hooks=None, name=None, **spec
    ) -> dict:
        defaults = {"generateSelector": True, "parentResource": parent or rule("Thing")}
        spec = defaults | {"childResources": list(children)} | spec
        return self._controller("CompositeController", name, sync, hooks, spec)

    def decorator(
        self, sync: Hook | dict, *attachments: dict, targets=None, hooks=None, name=None, **spec
    ) -> dict:
        spec = {"resources": targets or [rule("Thing")], "attachments": list(attachments)} | spec
        return self._controller("DecoratorController", name, sync, hooks, spec)

    def thing(self, name: str = "one", *, labels=None, annotations=None, **spec) -> dict:
        return self.api.create(obj("Thing", name, labels=labels, annotations=annotations, spec=spec))

    def want(self, *children: dict, name: str = "one") -> None:
        """Change what the `from_spec` hook returns for a parent."""
        self.api.patch("Thing", name, spec={"want": list(children)})

    def status(self, name: str = "one") -> dict:
        return self.api.get("Thing", name).get("status", {})

    def condition(self, controller: dict, kind: str = "Ready") -> dict:
        found = self.api.get(controller["kind"], controller["metadata"]["name"])
        return {each["type"]: each for each in found["status"]["conditions"]}[kind]

    def writes_since(self, mark: int) -> list[dict]:
        """What the manager changed, or tried to, apart from its own bookkeeping."""
        return [
            request
            for request in self.cluster.requests_since(mark)
            if request["verb"] in WRITES and not request["dryRun"] and request["resource"] not in BOOKKEEPING
        ]

    def settle(self, hook: Hook, quiet: float = 0.7) -> None:
        """Wait until the hook has been called, and then not called for a while."""
        eventually(lambda: time.monotonic() - hook.calls[-1].at > quiet, "the hook falls quiet")

    def poke(self, hook: Hook, name: str = "one", times: int = 1) -> None:
        """Force syncs of a parent. They are serial, so all but the last have finished on return."""

        def last_poke(request: dict) -> str | None:
            parent = request.get("parent") or request["object"]
            return parent["metadata"].get("annotations", {}).get("poke")

        for _ in range(times):
            poke, before = uuid.uuid4().hex, len(hook.calls)
            self.api.patch("Thing", name, metadata={"annotations": {"poke": poke}})
            eventually(
                lambda poke=poke, before=before: any(last_poke(c.body) == poke for c in hook.calls[before:]),
                "a sync after the parent changed",
            )

    def assert_quiet(self, hook: Hook, name: str = "one") -> None:
        """Let a parent come to rest, then force three more syncs; none may write anything."""
        self.settle(hook, 0.3)
        self.poke(hook, name, times=2)
        mark = self.cluster.audit_mark()
        self.poke(hook, name, times=3)
        writes = self.writes_since(mark)
        assert writes == [], writes

    def close(self) -> None:
        for manager in self.managers:
            manager.kill()
        self.server.close()
        everywhere = self.api.within("")
        for kind in ("CompositeController", "DecoratorController", "Thing", "ClusterThing", "Widget"):
            for found in everywhere.list(kind):
                api = self.api.within(found["metadata"].get("namespace", ""))
                api.delete(kind, found["metadata"]["name"])
                with suppress(OSError):  # gone already, unless a finalizer held it
                    api.patch(kind, found["metadata"]["name"], metadata={"finalizers": None})

    def _controller(self, kind: str, name: str | None, sync: Hook | dict, hooks, spec: dict) -> dict:
        named = {"sync": sync} | (hooks or {})
        spec["hooks"] = {key: hook.spec() if isinstance(hook, Hook) else hook for key, hook in named.items()}
        labels = spec.pop("labels", None)
        return self.api.create(obj(kind, name or self.name, labels=labels, spec=spec))
