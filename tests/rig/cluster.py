"""The local control plane, with test kinds, more users and an audit log."""

import json
import signal
import subprocess
from base64 import b64encode
from pathlib import Path

import yaml

from metacontroller.dev import programs
from metacontroller.dev.control_plane import ETCD_CLIENTS, ControlPlane
from tests.rig.api import KINDS, RBAC, Api, crd, obj
from tests.rig.identity import everyone_may_ask

ROOT = Path(__file__).parents[2]
CRDS = ROOT / "crds"
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived", "ResponseStarted"],
    "rules": [{"level": "None", "users": ["admin", "system:apiserver"]}, {"level": "Metadata"}],
}
AUDIT_FLAGS = ("--audit-policy-file=audit.yaml", "--audit-log-path=audit.log", "--audit-log-maxsize=100000")


def program(name: str) -> str:
    """The path of kubectl, etcdctl or helm."""
    return str(programs.kubernetes(name))


def _etcd_key(stored: dict) -> str:
    api_version, plural, _ = KINDS[stored["kind"]]
    group = api_version.partition("/")[0]
    prefix = f"/registry/{group}" if group in ("lab.test", "metacontroller.k8s.io") else "/registry"
    metadata = stored["metadata"]
    return "/".join(filter(None, (prefix, plural, metadata.get("namespace"), metadata["name"])))


class Cluster(ControlPlane):
    """A context manager. "manager" is bound to cluster-admin; "tenant" may only ask who it is."""

    def __init__(self, folder: Path, crds: Path | None = CRDS, *, controllers: bool = True) -> None:
        super().__init__(folder, ("manager", "tenant"), AUDIT_FLAGS)
        self._crds, self._controllers = crds, controllers

    def __enter__(self) -> "Cluster":
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "audit.yaml").write_text(yaml.safe_dump(AUDIT_POLICY))
        (self.folder / "audit.log").touch()
        super().__enter__()
        try:
            self._furnish()
        except BaseException:
            self.__exit__()
            raise
        return self

    def restart_apiserver(self) -> None:
        self.kill("kube-apiserver")
        self.start_apiserver()
        if self._controllers:
            # Otherwise its watches back off, and the next test waits for the garbage collector.
            self.kill("kube-controller-manager")
            self.start_controllers()

    def restore(self, objects: list[dict]) -> None:
        """Put objects straight into etcd, as a backup would, so that they keep their UIDs and status."""
        # Paused, or it would replace or collect what is only half restored.
        controllers = self.processes["kube-controller-manager"]
        controllers.send_signal(signal.SIGSTOP)
        try:
            for each in objects:
                subprocess.run(
                    [program("etcdctl"), f"--endpoints={ETCD_CLIENTS}", "put", _etcd_key(each)],
                    input=json.dumps(each).encode(),
                    stdout=subprocess.DEVNULL,
                    cwd=self.folder,
                    env={},
                    timeout=60,
                    check=True,
                )
        finally:
            controllers.send_signal(signal.SIGCONT)

    def request(self, method: str, path: str, body: dict | None = None) -> dict:
        """One request as the administrator, for what `api` has no method for."""
        reply = self.api.http.request(method, self.server + path, json=body, timeout=30)
        reply.raise_for_status()
        return reply.json()

    def service_account_token(self, namespace: str, name: str) -> str:
        """A new token of a ServiceAccount that exists."""
        return self.kubectl("create", "token", name, f"--namespace={namespace}").strip()

    def service_account_kubeconfig(self, namespace: str, name: str) -> Path:
        token = self.service_account_token(namespace, name)
        return self.write_kubeconfig(f"kubeconfig-{namespace}-{name}", {"token": token})

    def client_certificate(self, user: str, group: str | None = None) -> dict[str, str]:
        """Credentials for `write_kubeconfig`: a certificate that the API server accepts as this user."""
        issued = self.authority.issue_cert("client.test", common_name=user, organization_name=group)
        return {
            "client-certificate-data": b64encode(issued.cert_chain_pems[0].bytes()).decode(),
            "client-key-data": b64encode(issued.private_key_pem.bytes()).decode(),
        }

    def impersonating(self, user: str) -> dict[str, str]:
        """Credentials for `write_kubeconfig`: "manager" acting as this user."""
        return {"token": self.tokens["manager"], "as": user}

    def audit_mark(self) -> int:
        return (self.folder / "audit.log").stat().st_size

    def requests_since(self, mark: int) -> list[dict]:
        """Everyone's finished resource requests but the administrator's, from the audit log."""
        with (self.folder / "audit.log").open("rb") as log:
            # A mark taken while a line was being written points into that line.
            log.seek(max(mark - 1, 0))
            if mark:
                log.readline()
            entries = (json.loads(line) for line in log if line.endswith(b"\n"))
            return [
                {
                    "user": entry.get("impersonatedUser", entry["user"]).get("username"),
                    "verb": entry["verb"],
                    "code": entry.get("responseStatus", {}).get("code"),
                    "dryRun": "dryRun=" in entry["requestURI"],
                    **entry["objectRef"],
                }
                for entry in entries
                if "objectRef" in entry
            ]

    def _furnish(self) -> None:
        self.api = Api(self.server, self.ca, self.tokens["admin"])
        role = {"apiGroup": RBAC.split("/")[0], "kind": "ClusterRole", "name": "cluster-admin"}
        subjects = [{"kind": "User", "name": "manager"}]
        self.api.create(obj("ClusterRoleBinding", "manager", roleRef=role, subjects=subjects))
        self.api.create(everyone_may_ask())
        for definition in (crd("Thing"), crd("ClusterThing"), crd("Widget", status=False)):
            self.api.create(definition)
        if self._crds:
            self.kubectl("apply", "--server-side", "-f", str(self._crds))
        self.wait_for_definitions()
        if self._controllers:
            self.start_controllers()
