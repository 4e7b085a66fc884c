"""Finds daemons that Helm installed. Their names are not ours, so nothing else would notice them."""

from collections.abc import AsyncIterator
from contextlib import suppress

from metacontroller.install.objects import NAME_LABEL
from metacontroller.install.report import CommandWarning
from metacontroller.kube.client import Client
from metacontroller.model.errors import ApiError
from metacontroller.model.objects import Resource

_STATEFUL_SETS = Resource("apps/v1", "statefulsets", "StatefulSet", True)


async def warn_of_helm_releases(api: Client, consequence: str) -> AsyncIterator[CommandWarning]:
    """Warn of each daemon that Helm installed. `consequence` ends the warning's sentence."""
    # Installing needs no right to look at other namespaces.
    with suppress(ApiError):
        workloads = await api.list(_STATEFUL_SETS, labelSelector=f"{NAME_LABEL}=metacontroller-helm")
        for each in workloads:
            release = each.labels.get("app.kubernetes.io/instance", each.name)
            yield CommandWarning(
                f"the Helm release {release} in namespace {each.namespace} runs a daemon, {consequence}"
            )
