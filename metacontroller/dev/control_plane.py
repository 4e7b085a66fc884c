"""etcd, kube-apiserver and kube-controller-manager as child processes. There is no kubelet."""

import json
import secrets
import ssl
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import trustme
import yaml

from metacontroller.dev import programs
from metacontroller.dev.ports import claim_port
from metacontroller.dev.process import Process
from metacontroller.model.errors import Error

CONTROLLERS = (
    "garbagecollector,namespace,clusterrole-aggregation,pvc-protection,"
    "statefulset,deployment,replicaset,daemonset,job"
)
# etcd reads these as socket files in its folder, which keeps other users of the machine out of it.
ETCD_CLIENTS = "unix://localhost:1"
ETCD_PEERS = "unix://localhost:2"
START_SECONDS = 120


class ControlPlaneError(Error):
    """The local control plane did not start, or refused a request."""


def api_path(api_version: str) -> str:
    return "/api/v1" if api_version == "v1" else f"/apis/{quote(api_version)}"


class ControlPlane:
    """A context manager: a cluster on loopback whose files all live in `folder`.

    The user `admin` may do anything. Each of `users` gets a token and no rights.
    """

    def __init__(self, folder: Path, users: Iterable[str] = (), apiserver_flags: Sequence[str] = ()) -> None:
        self.folder = folder.absolute()
        self.ca = self.folder / "ca.crt"
        self.authority = trustme.CA()
        self.tokens = {user: secrets.token_urlsafe(24) for user in ("admin", *users)}
        self.processes: dict[str, Process] = {}
        self._apiserver_flags = apiserver_flags
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            self.port = cleanup.enter_context(claim_port())
            self.server = f"https://127.0.0.1:{self.port}"
            cleanup.callback(self._kill_all)
            self._write_credentials()
            self._start_etcd()
            self.start_apiserver()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def start_apiserver(self) -> None:
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={ETCD_CLIENTS}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--client-ca-file=ca.crt",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-key-file=server.key",
            "--service-account-signing-key-file=server.key",
            f"--service-account-issuer={self.server}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--disable-admission-plugins=ServiceAccount",
            *self._apiserver_flags,
        )
        self._wait_until_ready()

    def start_controllers(self) -> None:
        """Call this once the CRDs are in: the garbage collector looks for new kinds only every 30 s."""
        self._spawn(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig()}",
            "--leader-elect=false",
            "--secure-port=0",
            f"--controllers={CONTROLLERS}",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        )

    def wait_for_definitions(self) -> None:
        """Return once every CRD is served."""
        deadline = time.monotonic() + START_SECONDS
        while True:
            listed = self.request("GET", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions")
            waiting = [each["metadata"]["name"] for each in listed["items"] if not self._serves(each)]
            if not waiting:
                return
            if time.monotonic() > deadline:
                raise ControlPlaneError(f"CustomResourceDefinition {waiting[0]} was never established")
            time.sleep(0.05)

    def kill(self, name: str) -> None:
        self.processes.pop(name).stop()

    def kubeconfig(self, user: str = "admin", server: str | None = None) -> Path:
        """A kubeconfig with this user's token, optionally for another address that leads here."""
        name = f"kubeconfig-{user}" + (f"-{server.rpartition(':')[2]}" if server else "")
        if (self.folder / name).exists():
            return self.folder / name
        return self.write_kubeconfig(name, {"token": self.tokens[user]}, server)

    def write_kubeconfig(self, name: str, credentials: Mapping[str, Any], server: str | None = None) -> Path:
        cluster = {"server": server or self.server, "certificate-authority": str(self.ca)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "local",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "local", "user": dict(credentials)}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
        }
        path = self.folder / name
        path.write_text(yaml.safe_dump(config))
        return path

    def kubectl(self, *args: str, stdin: str = "") -> str:
        """Run kubectl as the administrator and return what it printed."""
        command = [
            str(programs.kubernetes("kubectl")),
            f"--kubeconfig={self.kubeconfig()}",
            f"--cache-dir={self.folder / 'kubectl'}",
            *args,
        ]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=START_SECONDS)
        if done.returncode:
            raise ControlPlaneError(done.stderr.strip())
        return done.stdout

    def request(self, method: str, path: str, body: object = None, form: str = "json") -> Any:
        """One request as the administrator. `form` is the body's media subtype. A 404 gives None."""
        headers = {"Authorization": f"Bearer {self.tokens['admin']}", "Content-Type": f"application/{form}"}
        content = None if body is None else json.dumps(body, ensure_ascii=False).encode()
        try:
            with closing(HTTPSConnection("127.0.0.1", self.port, context=self._trust, timeout=30)) as server:
                server.request(method, path, content, headers)
                reply = server.getresponse()
                text = reply.read().decode(errors="replace")
        except (OSError, HTTPException) as error:
            raise ControlPlaneError(f"{method} {path}: {error}") from error
        if reply.status == 404:
            return None
        answer = json.loads(text) if text.startswith("{") else {"message": text}
        if reply.status >= 300:
            raise ControlPlaneError(answer["message"])
        return answer

    def check(self) -> None:
        """Raise, with the end of its log, if one of the programs has exited."""
        for name, process in self.processes.items():
            if process.poll() is not None:
                raise ControlPlaneError(
                    f"{name} exited with status {process.returncode}:\n{self._tail(name)}"
                )

    def resources(self, api_version: str) -> list[dict[str, Any]]:
        """What discovery lists for a group's version, without the subresources."""
        listed = self.request("GET", api_path(api_version)) or {"resources": []}
        return [each for each in listed["resources"] if "/" not in each["name"]]

    def _serves(self, definition: Mapping[str, Any]) -> bool:
        spec = definition["spec"]
        for condition in definition["status"].get("conditions") or ():
            if (condition["type"], condition["status"]) == ("NamesAccepted", "False"):
                name = definition["metadata"]["name"]
                raise ControlPlaneError(f"CustomResourceDefinition {name}: {condition['message']}")
        return "deletionTimestamp" in definition["metadata"] or all(
            any(
                each["name"] == spec["names"]["plural"]
                for each in self.resources(f"{spec['group']}/{version['name']}")
            )
            for version in spec["versions"]
            if version["served"]
        )

    def _start_etcd(self) -> None:
        self._spawn(
            "etcd",
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            # A lone member still sits out one election timeout before it serves.
            "--heartbeat-interval=20",
            "--election-timeout=200",
            f"--listen-client-urls={ETCD_CLIENTS}",
            f"--advertise-client-urls={ETCD_CLIENTS}",
            f"--listen-peer-urls={ETCD_PEERS}",
            f"--initial-advertise-peer-urls={ETCD_PEERS}",
            f"--initial-cluster=default={ETCD_PEERS}",
        )

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            self.check()
            with suppress(ControlPlaneError):
                if self.request("GET", "/readyz") and self.request("GET", "/api/v1/namespaces/default"):
                    return
            time.sleep(0.05)
        raise ControlPlaneError(
            f"kube-apiserver was not ready within {START_SECONDS} s:\n{self._tail('kube-apiserver')}"
        )

    def _write_credentials(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self.folder.chmod(0o700)
        certificate = self.authority.issue_cert("127.0.0.1")
        self.authority.cert_pem.write_to_path(self.ca)
        certificate.cert_chain_pems[0].write_to_path(self.folder / "server.crt")
        certificate.private_key_pem.write_to_path(self.folder / "server.key")
        rows = [
            f"{token},{user},{user}" + (",system:masters" if user == "admin" else "")
            for user, token in self.tokens.items()
        ]
        (self.folder / "tokens.csv").write_text("\n".join(rows) + "\n")
        self._trust = ssl.create_default_context(cafile=self.ca)

    def _spawn(self, name: str, *args: str) -> None:
        with (self.folder / f"{name}.log").open("ab") as log:
            # No environment: etcd refuses to start if an ETCD_ variable repeats a flag.
            self.processes[name] = Process([programs.kubernetes(name), *args], log, cwd=self.folder, env={})

    def _tail(self, name: str) -> str:
        return "\n".join((self.folder / f"{name}.log").read_text(errors="replace").splitlines()[-10:])

    def _kill_all(self) -> None:
        for name in reversed(list(self.processes)):
            self.kill(name)
