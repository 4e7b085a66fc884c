"""Finds the daemons that a cluster already has, whether `install` or Helm put them there."""

from collections.abc import AsyncIterator, Sequence

from metacontroller.install.objects import DEFAULT_NAMESPACE, NAME, NAME_LABEL
from metacontroller.install.report import CommandWarning, InstallRefused
from metacontroller.kube.client import Client
from metacontroller.model.errors import ApiError
from metacontroller.model.objects import CachedObject, Resource, dig

_STATEFUL_SETS = Resource("apps/v1", "statefulsets", "StatefulSet", True)
_CHART = "metacontroller-helm"


async def namespace_to_install_in(api: Client) -> str:
    """The namespace for a run that names none: that of the existing installation, or else the default.

    Raises InstallRefused rather than start a second daemon, which would have every right and none of the
    flags that confine the first.
    """
    named = await _stateful_sets(api, fieldSelector=f"metadata.name={NAME}")
    ours = [workload for workload in named if _selected_name(workload) == NAME]
    namespaces = sorted(workload.namespace for workload in ours)
    if DEFAULT_NAMESPACE in namespaces:
        return DEFAULT_NAMESPACE
    if len(namespaces) > 1:
        raise InstallRefused(
            f"the namespaces {', '.join(namespaces)} each have an installation, so nothing was written;"
            " choose one with --namespace"
        )
    if namespaces:
        return namespaces[0]
    if releases := await _helm_workloads(api):
        raise InstallRefused(
            f"{_describe_release(releases[0])} runs a daemon, so nothing was written. Upgrade it with"
            " Helm and run `metacontroller install --crds-only`, or name a --namespace for a second daemon."
        )
    return DEFAULT_NAMESPACE


async def warn_of_helm_releases(api: Client, consequence: str) -> AsyncIterator[CommandWarning]:
    """Warn of each daemon that Helm installed. `consequence` ends the warning's sentence."""
    for workload in await _helm_workloads(api):
        yield CommandWarning(f"{_describe_release(workload)} runs a daemon, {consequence}")


async def _helm_workloads(api: Client) -> Sequence[CachedObject]:
    return await _stateful_sets(api, labelSelector=f"{NAME_LABEL}={_CHART}")


async def _stateful_sets(api: Client, **selector: str) -> Sequence[CachedObject]:
    try:
        return await api.list(_STATEFUL_SETS, **selector)
    except ApiError as error:
        # Installing needs no right to look at other namespaces.
        if error.code != 403:
            raise
        return []


def _selected_name(workload: CachedObject) -> object:
    return dig(workload.decode(), "spec", "selector", "matchLabels", NAME_LABEL)


def _describe_release(workload: CachedObject) -> str:
    release = workload.labels.get("app.kubernetes.io/instance", workload.name)
    return f"the Helm release {release} in namespace {workload.namespace}"
