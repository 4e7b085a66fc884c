"""The environment in which `dev` and `test` start a hook."""

from pathlib import Path

import pytest

from metacontroller.dev.hook import environment

LOCAL = Path("/local/kubeconfig")


@pytest.mark.parametrize("inherited", [{}, {"KUBECONFIG": ""}, {"KUBECONFIG": "/home/me/production"}])
def test_the_kubeconfig_is_always_that_of_the_local_cluster(inherited):
    assert environment(inherited, 9, LOCAL)["KUBECONFIG"] == "/local/kubeconfig"


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        ("KUBERNETES_SERVICE_HOST", False),
        ("KUBERNETES_SERVICE_PORT", False),
        ("KUBERNETES_PORT_443_TCP_ADDR", False),
        ("KUBERNETES_MASTER", False),
        ("HELM_KUBEAPISERVER", False),
        ("KUBERNETES_CLUSTER_DOMAIN", True),
        ("HOME", True),
        ("PATH", True),
    ],
)
def test_only_what_leads_to_another_cluster_is_removed(name, kept):
    assert (name in environment({name: "value"}, 9, LOCAL)) is kept
