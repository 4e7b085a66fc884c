"""Where the API server is and who we are to it. The only module that uses kubernetes-asyncio."""

import asyncio
import base64
import importlib.util
import json
import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from subprocess import PIPE
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple, Protocol
from urllib.parse import quote

import aiohttp
import yaml

from metacontroller.model.errors import InputError
from metacontroller.runtime.imports import standing_in


def _without_generated_client() -> dict[str, ModuleType]:
    """Importing the library loads a thousand generated modules, 40 MiB, that its config loaders never use."""
    package = importlib.util.find_spec("kubernetes_asyncio")
    assert package is not None
    client = ModuleType(f"{package.name}.client")
    vars(client).update(ApiClient=SimpleNamespace, Configuration=SimpleNamespace)
    return {package.name: importlib.util.module_from_spec(package), client.__name__: client}


# The library asks for the home folder on import, and a container's arbitrary UID has none.
if os.path.expanduser("~") == "~":  # noqa: PTH111
    os.environ["HOME"] = "/"
with standing_in(_without_generated_client()):
    from kubernetes_asyncio.config import ConfigException
    from kubernetes_asyncio.config.exec_provider import ExecProvider
    from kubernetes_asyncio.config.incluster_config import InClusterConfigLoader
    from kubernetes_asyncio.config.kube_config import (
        ConfigNode,
        FileOrData,
        KubeConfigLoader,
        KubeConfigMerger,
    )

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_REREAD_SECONDS = 30
_PLUGIN_SECONDS = 30
_FAILURES = (ConfigException, OSError, ValueError, TypeError, KeyError, AttributeError, yaml.YAMLError)


class Access(NamedTuple):
    """Everything that a request needs, good until `expires` on the monotonic clock."""

    server: str
    headers: list[tuple[str, str]]
    expires: float
    authorities: bytes | None
    identity: bytes | None = None
    verify: bool = True
    server_name: str | None = None
    proxy: str | None = None


class Source(Protocol):
    namespace: str
    """The Pod's namespace, else the context's."""

    async def load(self) -> Access: ...


def find(kubeconfig: str | None, context: str | None) -> Source:
    """The flag, then KUBECONFIG, then the Pod's ServiceAccount, then the home folder."""
    paths = kubeconfig or os.environ.get("KUBECONFIG")
    if not paths and not context and os.environ.get("KUBERNETES_SERVICE_HOST"):
        with _blaming("the Pod's ServiceAccount"):
            return _InCluster()
    paths = paths or str(Path("~/.kube/config").expanduser())
    with _blaming(f"the kubeconfig {paths}"):
        return _Kubeconfig(paths, context)


@contextmanager
def _blaming(source: str) -> Iterator[None]:
    try:
        yield
    except (*_FAILURES, aiohttp.ClientError) as error:
        # The library goes on to print the whole entry, token and all.
        cause = " ".join(str(error).partition("/{")[0].split())
        raise InputError(f"cannot use {source}: {cause}") from None


def _bearer(file: Path) -> list[tuple[str, str]]:
    """A file in mid-rotation may be empty, and a request without a token would be somebody else's."""
    token = file.read_text().strip()
    if not token:
        raise ValueError(f"the token file {file} is empty")
    return [("Authorization", f"Bearer {token}")]


class _InCluster:
    def __init__(self) -> None:
        self.namespace = (SERVICE_ACCOUNT / "namespace").read_text().strip()

    async def load(self) -> Access:
        found: Any = SimpleNamespace(api_key={})
        token, authorities = SERVICE_ACCOUNT / "token", SERVICE_ACCOUNT / "ca.crt"
        with _blaming("the Pod's ServiceAccount"):
            InClusterConfigLoader(str(token), str(authorities), try_refresh_token=False).load_and_set(found)
            expires = time.monotonic() + _REREAD_SECONDS
            return Access(found.host, _bearer(token), expires, authorities.read_bytes())


class _TokenLoader(KubeConfigLoader):
    def _load_cluster_info(self) -> None:
        """Skipped, because it writes keys to temporary files."""


class _Kubeconfig:
    """The files are read once, so that switching context for kubectl never moves a running daemon."""

    def __init__(self, paths: str, context: str | None) -> None:
        self._label = f"the kubeconfig {paths}"
        files = [Path(path).expanduser() for path in paths.split(os.pathsep) if path]
        merger = KubeConfigMerger(os.pathsep.join(str(each) for each in _with_content(files)))
        # The library takes the last file's current context; kubectl takes the first.
        contexts = (file.get("current-context") for file in merger.config_files.values())
        self._context = context or next(filter(None, contexts), None)
        if not self._context:
            raise ValueError("it has no current-context; pass --context")
        self._config: Any = merger.config
        chosen = self._named("context", self._context).value
        self._cluster = self._named("cluster", chosen["cluster"])
        self._user = self._named("user", chosen["user"]) if chosen.get("user") else ConfigNode("user", {}, "")
        self._folder = Path(self._user.path or "").absolute().parent
        if self._user.value.keys() & {"token", "tokenFile"}:
            self._user.value.pop("exec", None)
        provider = self._user.value.get("auth-provider", {}).get("name")
        if provider not in (None, "oidc", "gcp"):
            raise ValueError(f"the auth-provider {provider} is not supported; use an exec plugin")
        pod = SERVICE_ACCOUNT / "namespace"
        self.namespace: str = (
            pod.read_text().strip() if pod.exists() else chosen.get("namespace") or "default"
        )

    async def load(self) -> Access:
        with _blaming(self._label):
            cluster = self._cluster.value
            certificate, key = _pem(self._user, "client-certificate"), _pem(self._user, "client-key")
            access = Access(
                self._cluster["server"].rstrip("/"),  # type: ignore[union-attr]
                self._impersonation(),
                time.monotonic() + _REREAD_SECONDS,
                _pem(self._cluster, "certificate-authority"),
                certificate and b"\n".join((certificate, key or b"")),
                not cluster.get("insecure-skip-tls-verify"),
                cluster.get("tls-server-name"),
                cluster.get("proxy-url"),
            )
            if "exec" in self._user:
                return await self._with_plugin(access)
            if file := self._user.value.get("tokenFile"):
                return access._replace(headers=access.headers + _bearer(self._folder / file))
            found = SimpleNamespace(api_key={})
            await _TokenLoader(self._config, self._context, config_base_path=None).load_and_set(found)
            given = [("Authorization", " ".join(value.split())) for value in found.api_key.values()]
            return access._replace(headers=access.headers + given)

    def _named(self, what: str, name: str) -> ConfigNode:
        entries = self._config.value[f"{what}s"]
        for entry in entries:
            if entry["name"] == name:
                return ConfigNode(f"the {what} {name}", entry.value.get(what) or {}, entry.path)
        raise ValueError(f"it has no {what} {name!r}, only {[entry['name'] for entry in entries]}")

    def _impersonation(self) -> list[tuple[str, str]]:
        user = self._user.value
        named = {"User": [user.get("as")], "Uid": [user.get("as-uid")], "Group": user.get("as-groups") or []}
        named |= {
            f"Extra-{quote(key, safe='')}": each for key, each in (user.get("as-user-extra") or {}).items()
        }
        return [(f"Impersonate-{name}", value) for name, values in named.items() for value in values if value]

    async def _with_plugin(self, access: Access) -> Access:
        config = self._user.value["exec"]
        plugin = ExecProvider(ConfigNode("exec", config))
        if os.sep in plugin.args[0]:
            plugin.args[0] = str(self._folder / plugin.args[0])
        spec: dict[str, Any] = {"interactive": False}
        if config.get("provideClusterInfo"):
            shared = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url")
            spec["cluster"] = {key: value for key, value in self._cluster.value.items() if key in shared}
            spec["cluster"]["certificate-authority-data"] = base64.b64encode(
                access.authorities or b""
            ).decode()
        info = json.dumps({"apiVersion": config["apiVersion"], "kind": "ExecCredential", "spec": spec})
        status = await _run_plugin(plugin.args, plugin.env | {"KUBERNETES_EXEC_INFO": info})
        expires = math.inf
        if expiry := status.get("expirationTimestamp"):
            expires = time.monotonic() + max(
                1, 0.9 * (datetime.fromisoformat(expiry).timestamp() - time.time())
            )
        if token := status.get("token"):
            access.headers.append(("Authorization", f"Bearer {token.strip()}"))
        if certificate := status.get("clientCertificateData"):
            access = access._replace(identity=f"{certificate}\n{status['clientKeyData']}".encode())
        elif not token:
            raise ValueError(f"{config['command']} returned neither a token nor a certificate")
        return access._replace(expires=expires)


async def _run_plugin(command: list[str], env: dict[str, str]) -> Any:
    """The status that it prints. The library's own runner would leave a plugin that hangs running."""
    process = await asyncio.create_subprocess_exec(*command, env=env, stdout=PIPE, stderr=PIPE)
    try:
        output, complaint = await asyncio.wait_for(process.communicate(), _PLUGIN_SECONDS)
    except TimeoutError:
        raise ValueError(f"{command[0]} gave no credentials within {_PLUGIN_SECONDS} s") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        raise ValueError(
            f"{command[0]} exited with {process.returncode}: {complaint.decode(errors='replace')}"
        )
    try:
        return json.loads(output)["status"]
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"{command[0]} did not print an ExecCredential") from None


def _with_content(files: list[Path]) -> list[Path]:
    found = [file for file in files if file.exists() and file.read_bytes().strip()]
    if not found:
        raise ValueError("it is missing or empty; pass --kubeconfig or set KUBECONFIG")
    return found


def _pem(entry: ConfigNode, field: str) -> bytes | None:
    data = FileOrData(entry, field, file_base_path=str(Path(entry.path or "").parent)).as_data()
    return base64.b64decode(data) if data else None
