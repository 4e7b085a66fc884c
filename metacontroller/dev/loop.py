"""The local loop: a control plane, the daemon and a hook, following a folder as it is edited."""

from contextlib import ExitStack, closing
from enum import Enum, auto
from pathlib import Path
from typing import Any, Protocol, Self

from metacontroller.dev import manifests, programs, stand_ins
from metacontroller.dev.admin import ControlPlaneError
from metacontroller.dev.cluster import LocalCluster
from metacontroller.dev.hook import Hook, find_command
from metacontroller.dev.mirror import Mirror
from metacontroller.dev.ports import claim_port
from metacontroller.dev.saves import watch_saves
from metacontroller.model.errors import InputError
from metacontroller.runtime import logs
from metacontroller.runtime.clock import Clock

_SLOW_START_SECONDS = 5


class View(Protocol):
    """Where the loop reports what happens. It is called from several threads."""

    def cluster_ready(self, kubeconfig: Path, kubectl: Path) -> None:
        """Report that the cluster can be used, and how."""

    def note(self, text: str) -> None:
        """Report a routine step."""

    def problem(self, text: str) -> None:
        """Report something that the user must mend."""

    def hook_output(self, line: str) -> None:
        """Report a line that the hook printed."""

    def daemon_record(self, record: dict[str, Any]) -> None:
        """Report a record of the daemon's log."""


class _HookState(Enum):
    STARTING = auto()
    LISTENING = auto()
    EXITED = auto()


class Loop:
    """Runs a folder's hook against a local cluster, and restarts it when a file is saved.

    It is a context manager. Call `step` for as long as it should follow the folder.
    """

    def __init__(self, folder: Path, view: View, clock: Clock, command: str | None = None) -> None:
        self._folder = folder
        self._view = view
        self._clock = clock
        # Both fail here, before anything is started.
        manifests.read(folder)
        self._command = find_command(folder, command)
        self._hook_state = _HookState.STARTING
        self._hint_at: float | None = None
        """When to say what we are waiting for, if the hook does not listen by then."""

    def __enter__(self) -> Self:
        kubectl = programs.kubernetes("kubectl")
        with ExitStack() as cleanup:
            self._saves = cleanup.enter_context(closing(watch_saves(self._folder)))
            next(self._saves)  # A generator: it watches only once it has been started.
            port = cleanup.enter_context(claim_port())
            self._view.note("starting etcd, kube-apiserver, metacontroller and the hook")
            cluster = LocalCluster(self._show_daemon_record, [f"--zap-log-level={logs.DIFFS}"])
            self._cluster = cleanup.enter_context(cluster)
            self.plane = cluster.plane
            kubeconfig = self.plane.kubeconfig()
            self._hook = Hook(
                self._folder, self._command, port=port, kubeconfig=kubeconfig, show=self._view.hook_output
            )
            cleanup.callback(self._hook.stop)
            self._restart_hook()
            self._mirror = Mirror(self.plane, port, self._view.note)
            self._view.cluster_ready(kubeconfig, kubectl)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def step(self) -> None:
        """Act on saved files, the hook's state and new Pods. It waits a fifth of a second for a save."""
        if saved := next(self._saves):
            self._view.note(f"{', '.join(saved)} changed: restarting the hook")
            self._restart_hook()
        self._follow_hook()
        self._cluster.check()
        admin = self._cluster.admin
        stand_ins.act(admin, admin.listing(stand_ins.RESOURCES), self._clock.timestamp(), finish_jobs=True)

    def _restart_hook(self) -> None:
        self._hook_state = _HookState.STARTING
        self._hint_at = self._clock.now() + _SLOW_START_SECONDS
        self._hook.restart()

    def _follow_hook(self) -> None:
        status = self._hook.exit_status()
        if status is not None:
            self._hook_state = _HookState.EXITED
            self._hook.stop()
            self._view.problem(f"the hook exited with status {status}; save a file to start it again")
        if self._hook_state is not _HookState.STARTING:
            return
        if self._hook.listens():
            self._hook_state = _HookState.LISTENING
            self._apply_folder()
        elif self._hint_at is not None and self._clock.now() > self._hint_at:
            self._hint_at = None
            self._view.note(f"waiting for the hook to listen on 127.0.0.1 at $PORT ({self._hook.port})")

    def _apply_folder(self) -> None:
        # First, so that it reaches only the controllers that ran on the old hook.
        self._mirror.resync()
        try:
            self._mirror.update(manifests.read(self._folder))
        except (InputError, ControlPlaneError) as error:
            self._view.problem(str(error))

    def _show_daemon_record(self, record: dict[str, Any]) -> None:
        # While the hook is down every sync fails, and the user already knows why.
        if self._hook_state is _HookState.LISTENING or record["msg"] != "sync failed":
            self._view.daemon_record(record)
