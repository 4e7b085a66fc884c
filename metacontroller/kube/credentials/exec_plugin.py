"""Runs a kubeconfig's exec plugin, the program through which most clouds log their users in.

kubernetes-asyncio has a runner, but it hides what the plugin tells the user, and leaves a hung one running.
"""

import asyncio
import base64
import json
import math
import os
import subprocess
from contextlib import suppress
from datetime import datetime

from metacontroller.kube.credentials.access import Access, bearer
from metacontroller.kube.credentials.files import Entry
from metacontroller.model.jsontext import Object
from metacontroller.runtime.clock import Clock
from metacontroller.runtime.text import printable

TIMEOUT_SECONDS = 300
"""Long enough for a person to finish a login in a browser."""
_CONFIG_EXTENSION = "client.authentication.k8s.io/exec"
_CLUSTER_FIELDS = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "proxy-url",
    "disable-compression",
)
_STDIN = 0


async def authenticate(access: Access, user: Entry, cluster: Entry, clock: Clock) -> Access:
    """Add to `access` the token or the certificate that the user's plugin prints."""
    config = user.fields["exec"]
    interactive = _is_interactive(config)
    spec: Object = {"interactive": interactive}
    if config.get("provideClusterInfo"):
        spec["cluster"] = _cluster_info(cluster, access.authorities)
    request = {"apiVersion": config["apiVersion"], "kind": "ExecCredential", "spec": spec}

    environment = dict(os.environ)
    for variable in config.get("env") or ():
        environment[variable["name"]] = _text(variable.get("value"))
    environment["KUBERNETES_EXEC_INFO"] = json.dumps(request, default=str)

    began = clock.now()
    output = await _run(user, environment, interactive)
    status = _status(config["command"], output)
    return _with_status(access, status, clock, run_seconds=clock.now() - began)


def _is_interactive(config: Object) -> bool:
    mode = config.get("interactiveMode")
    on_terminal = os.isatty(_STDIN)
    if mode == "Always" and not on_terminal:
        raise ValueError(
            f"{config['command']} has interactiveMode: Always, but standard input is not a terminal"
        )
    return on_terminal and mode != "Never"


def _cluster_info(cluster: Entry, authorities: bytes | None) -> Object:
    info = {field: cluster.fields[field] for field in _CLUSTER_FIELDS if field in cluster.fields}
    if authorities:
        info["certificate-authority-data"] = base64.b64encode(authorities).decode()
    for extension in cluster.fields.get("extensions", ()):
        if extension.get("name") == _CONFIG_EXTENSION:
            info["config"] = extension.get("extension")
    return info


def _text(value: object) -> str:
    """Convert an argument or a variable's value to text.

    Unquoted YAML may have made it a number or boolean.
    """
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


async def _run(user: Entry, environment: dict[str, str], interactive: bool) -> bytes:
    """Run the plugin and return its standard output.

    The plugin inherits our standard error, because that is where it prints login instructions for the user.
    """
    config = user.fields["exec"]
    command = config["command"]
    program = user.folder / command if os.sep in command else command
    arguments = [_text(argument) for argument in config.get("args") or ()]
    try:
        process = await asyncio.create_subprocess_exec(
            program,
            *arguments,
            env=environment,
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
    except OSError as error:
        remedy = config.get("installHint") or "install it, or correct the user's exec.command"
        remedy = printable(" ".join(remedy.split()))
        raise ValueError(f"cannot run the exec plugin {program}: {error.strerror}; {remedy}") from None
    try:
        output, _ = await asyncio.wait_for(process.communicate(), TIMEOUT_SECONDS)
    except TimeoutError:
        raise ValueError(f"{command} gave no credentials within {TIMEOUT_SECONDS} s") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        raise ValueError(f"{command} exited with {process.returncode}; see its output above")
    return output


def _status(command: str, output: bytes) -> Object:
    try:
        status = dict(json.loads(output)["status"])
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"{command} did not print an ExecCredential") from None
    if bool(status.get("clientCertificateData")) != bool(status.get("clientKeyData")):
        raise ValueError(f"{command} returned only one of a certificate and its key")
    if not status.get("token") and not status.get("clientCertificateData"):
        raise ValueError(f"{command} returned neither a token nor a certificate")
    return status


def _with_status(access: Access, status: Object, clock: Clock, run_seconds: float) -> Access:
    if token := status.get("token"):
        access = access.with_headers(bearer(token))
    if certificate := status.get("clientCertificateData"):
        access = access._replace(identity=f"{certificate}\n{status['clientKeyData']}".encode())
    renew_at = math.inf
    if expiry := status.get("expirationTimestamp"):
        lifetime = datetime.fromisoformat(expiry).timestamp() - clock.unix_time()
        # Renew early enough that another run as slow as this one finishes before the credentials expire.
        renew_at = clock.now() + max(1, 0.9 * lifetime - run_seconds)
    return access._replace(renew_at=renew_at)
