"""`make demo`: one parent's life under the local loop, with what the daemon did at each step."""

import json
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from metacontroller.cli.dev_view import TerminalView
from metacontroller.cli.terminal import console
from metacontroller.dev.loop import Loop
from metacontroller.kube import requests
from metacontroller.model.errors import Error
from metacontroller.model.objects import dig
from metacontroller.runtime.clock import Clock

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "hooks-examples" / "website"
WEBSITE = "/apis/example.com/v1/namespaces/default/websites/hello"
PAGE = "/api/v1/namespaces/default/configmaps/hello"
CHILDREN = (
    PAGE,
    "/api/v1/namespaces/default/services/hello",
    "/apis/apps/v1/namespaces/default/deployments/hello",
)
CONTROLLER = "/apis/metacontroller.k8s.io/v1alpha1/compositecontrollers/website"
PATIENCE = 90

out = console()


class Demo:
    """Acts as a user of the website example would, and waits for the daemon after each act."""

    def __init__(self, loop: Loop, clock: Clock) -> None:
        self.loop = loop
        self.clock = clock

    def play(self) -> None:
        """Create, edit, damage and delete a Website."""
        self.wait("the controller", lambda: self.read(CONTROLLER, "status", "conditions"))

        self.announce("1. Create a Website. The hook returns three children, and the daemon creates them.")
        self.kubectl("apply", "-f", str(EXAMPLE / "example.yaml"))
        self.wait("a ready Pod", lambda: self.read(WEBSITE, "status", "ready") == 1)

        self.announce("2. Edit it. Only what differs is written.")
        self.patch("website", {"spec": {"page": "Hello again", "replicas": 2}})
        self.wait("two ready Pods", lambda: self.read(WEBSITE, "status", "ready") == 2)

        self.announce(
            "3. Damage a child. The daemon repairs it, and keeps the key that the hook does not set."
        )
        self.patch("configmap", {"data": {"index.html": "Defaced", "note": "added by hand"}})
        repaired = {"index.html": "Hello again", "note": "added by hand"}
        self.wait("the repair", lambda: self.read(PAGE, "data") == repaired)
        self.kubectl("get", "configmap", "hello", "-o", "jsonpath={.data}")

        self.announce("4. Delete the Website. It owns its children, so Kubernetes deletes them too.")
        self.kubectl("delete", "website", "hello")
        self.wait("the children to go", lambda: not any(map(self.read, CHILDREN)))
        out.print("The ConfigMap, the Deployment and the Service are gone.")

    def announce(self, title: str) -> None:
        """Print the title of the next step."""
        out.print(f"\n{title}", style="bold blue")

    def patch(self, kind: str, changes: object) -> None:
        """Change the object of this kind that is named hello."""
        self.kubectl("patch", kind, "hello", "--type=merge", "-p", json.dumps(changes))

    def kubectl(self, *args: str) -> None:
        """Show a kubectl command, and run it."""
        words = (f"'{word}'" if "{" in word else word.removeprefix(f"{ROOT}/") for word in args)
        out.print(f"$ kubectl {' '.join(words)}", style="bold")
        printed = self.loop.plane.kubectl(*args)
        if args[0] == "get":
            out.print(printed)

    def read(self, path: str, *fields: str) -> object:
        """A field of the object at this API path, or None."""
        response = self.loop.plane.admin.send(requests.get(path))
        return dig(response.decode(), *fields) if response else None

    def wait(self, what: str, done: Callable[[], object]) -> None:
        """Run the loop until `done` is true."""
        deadline = self.clock.now() + PATIENCE
        while not done():
            if self.clock.now() > deadline:
                raise Error(f"waited {PATIENCE} s for {what}")
            self.loop.step()
        # The step's last syncs are shown before the next step's title.
        for _ in range(4):
            self.loop.step()


def main() -> None:
    """Play the demo on a copy of the example, and stop everything afterwards."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="metacontroller-demo-") as folder:
            for name in ("crd.yaml", "controller.yaml", "hook.py"):
                shutil.copy(EXAMPLE / name, folder)
            out.print("This is `metacontroller dev` on hooks-examples/website.", style="bold blue")
            clock = Clock()
            with Loop(Path(folder), TerminalView(clock), clock) as loop:
                Demo(loop, clock).play()
    except Error as error:
        sys.exit(f"The demo failed: {error}")
    except KeyboardInterrupt:
        out.print("\nInterrupted. Everything has been stopped.", style="bold blue")
        sys.exit(130)
    out.print("\nEverything has been stopped. To edit the hook and see each save synced:", style="bold blue")
    out.print("  .venv/bin/metacontroller dev hooks-examples/website")
    out.print("To start a controller of your own:", style="bold blue")
    out.print("  .venv/bin/metacontroller init my-controller")


if __name__ == "__main__":
    main()
