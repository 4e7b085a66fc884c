"""Chooses between a kubeconfig and the Pod's ServiceAccount."""

import os
from pathlib import Path

from metacontroller.kube.credentials import files, service_account
from metacontroller.kube.credentials.access import Source, blaming
from metacontroller.kube.credentials.kubeconfig import Kubeconfig
from metacontroller.runtime.clock import Clock


def find(kubeconfig: str | None, context: str | None, clock: Clock) -> Source:
    """Find the source of credentials: the flag, KUBECONFIG, the Pod's ServiceAccount, or the home folder."""
    named = kubeconfig or os.environ.get("KUBECONFIG")
    may_use_pod = not kubeconfig and not context
    if may_use_pod and not named and service_account.is_mounted():
        return service_account.ServiceAccount(clock)

    paths = named or str(Path("~/.kube/config").expanduser())
    label = f"the kubeconfig {paths}"
    with blaming(label):
        contents = files.read(Path(path).expanduser() for path in paths.split(os.pathsep) if path)
        if not contents and may_use_pod and service_account.is_mounted():
            return service_account.ServiceAccount(clock)
        if not contents and may_use_pod and service_account.in_pod():
            raise ValueError(
                f"it is missing or empty, and the Pod has no token in {service_account.FOLDER}; "
                "set automountServiceAccountToken: true, or pass --kubeconfig"
            )
        return Kubeconfig(label, files.choose(contents, context), clock)
