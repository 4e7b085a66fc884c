"""What the chart renders for given values."""

import re

import pytest
import yaml

from metacontroller import __version__
from metacontroller.install.objects import NAME_LABEL, installation
from tests.rig.helm import CHART, Helm, container

FULL = "mc-metacontroller-helm"


@pytest.fixture
def helm(tmp_path):
    return Helm(tmp_path)


def test_the_chart_is_well_formed_and_has_the_package_s_version(helm):
    assert "0 chart(s) failed" in helm.run("lint", "--strict", CHART)
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == __version__


def test_the_chart_and_install_differ_only_in_the_names_and_flags_that_v4_gave_each(helm):
    rendered = helm.render(
        namespace="metacontroller", nameOverride="metacontroller", fullnameOverride="metacontroller"
    )
    for found in rendered.values():
        metadata = found["metadata"]
        metadata["name"] = re.sub(r"metacontroller-aggregate-", "aggregate-metacontroller-", metadata["name"])
        metadata["labels"] = {
            k: v for k, v in metadata["labels"].items() if k == NAME_LABEL or "aggregate" in k
        }
    workload = rendered["StatefulSet", "metacontroller"]
    del workload["spec"]["selector"]["matchLabels"]["app.kubernetes.io/instance"]
    del workload["spec"]["template"]["metadata"]["labels"]["app.kubernetes.io/instance"]
    container(workload)["name"] = "metacontroller"
    container(workload)["args"].remove("--cache-flush-interval=30m")
    container(workload)["args"].remove("--health-probe-bind-address=:8081")

    def by_name(objects):
        return {
            (each["kind"], each["metadata"]["name"]): each for each in objects if each["kind"] != "Namespace"
        }

    assert by_name(rendered.values()) == by_name(installation())


@pytest.mark.parametrize(
    ("release", "values", "name"),
    [
        ("mc", {}, FULL),
        ("my-metacontroller-helm", {}, "my-metacontroller-helm"),
        ("mc", {"nameOverride": "meta"}, "mc-meta"),
        ("mc", {"fullnameOverride": "whole"}, "whole"),
        ("r" * 47, {}, "r" * 47 + "-metacontroller"),
    ],
)
def test_objects_are_named_as_in_v4(helm, release, values, name):
    rendered = helm.render(release, **values)
    assert {kind for kind, each in rendered if each == name} == {
        "StatefulSet",
        "ServiceAccount",
        "ClusterRole",
        "ClusterRoleBinding",
    }


@pytest.mark.parametrize(
    ("values", "flags"),
    [
        ({}, []),
        ({"replicas": 2}, ["--leader-election"]),
        ({"replicas": 2, "commandArgs": ["--leader-election-id=x"]}, ["--leader-election"]),
        ({"replicas": 2, "commandArgs": ["--leader-election=false"]}, ["--leader-election"]),
        ({"replicas": 2, "commandArgs": ["-leader-election"]}, ["-leader-election"]),
        ({"commandArgs": ["--leader-election=true"]}, ["--leader-election=true"]),
    ],
)
def test_leader_election_and_its_role_come_with_a_second_replica(helm, values, flags):
    rendered = helm.render(**values)
    args = container(rendered["StatefulSet", FULL])["args"]
    assert [each for each in args if re.fullmatch("-+leader-election(=.*)?", each)] == flags
    assert (("Role", f"{FULL}-leader-election") in rendered) == bool(flags)


def test_named_ports_are_those_that_the_daemon_listens_on(helm):
    daemon = container(
        helm.render(probes={"port": 81}, commandArgs=["--metrics-address=:82"])["StatefulSet", FULL]
    )
    assert {port["name"]: port["containerPort"] for port in daemon["ports"]} == {"health": 81, "metrics": 82}
    assert daemon["args"] == ["--metrics-address=:82", "--health-probe-bind-address=:81"]


@pytest.mark.parametrize(
    ("given", "rendered"),
    [
        ({"maxUnavailable": 0}, {"maxUnavailable": 0}),
        ({"minAvailable": "50%"}, {"minAvailable": "50%"}),
        ({"minAvailable": 1, "maxUnavailable": 0}, {"minAvailable": 1}),
        ({"minAvailable": 0, "maxUnavailable": 1}, {"maxUnavailable": 1}),
    ],
)
def test_a_disruption_budget_has_one_bound_and_follows_the_namespace(helm, given, rendered):
    budget = helm.render(replicas=2, podDisruptionBudget=given, namespaceOverride="other")[
        "PodDisruptionBudget", FULL
    ]
    del budget["spec"]["selector"]
    assert (budget["spec"], budget["metadata"]["namespace"]) == (rendered, "other")


def test_the_monitor_selects_a_service_that_leads_to_the_metrics_port(helm):
    rendered = helm.render(serviceMonitor={"enabled": True, "labels": {"release": "prometheus"}})
    monitor, service = rendered["ServiceMonitor", FULL], rendered["Service", f"{FULL}-metrics"]
    pod = rendered["StatefulSet", FULL]["spec"]["template"]
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    assert monitor["spec"]["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    assert service["spec"]["ports"][0]["targetPort"] == pod["spec"]["containers"][0]["ports"][1]["name"]


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"replica": 2}, "replica"),
        ({"image": {"repo": "x"}}, "repo"),
        ({"resources": {"limit": {}}}, "limit"),
        ({"securityContext": {"runAsUsr": 1}}, "runAsUsr"),
        ({"clusterRole": {"rules": [{"verbs": ["get"], "resource": ["pods"]}]}}, "resource"),
        ({"watchNamespaces": "shop"}, "watchNamespaces"),
        ({"serviceMonitor": {"enabled": True}, "commandArgs": ["--metrics-address=0"]}, "needs metrics"),
    ],
)
def test_a_wrong_value_is_refused_by_name(helm, values, complaint):
    with pytest.raises(OSError, match=complaint):
        helm.render(**values)
