"""What `rbac` knows of resources agrees with a real API server."""

from metacontroller.install.resource_info import BUILT_IN


def test_the_table_of_built_in_resources_is_what_the_server_serves(cluster):
    groups = {
        each["name"]: f"/apis/{each['preferredVersion']['groupVersion']}"
        for each in cluster.request("GET", "/apis")["groups"]
    }
    served = {}
    for group, path in (groups | {"": "/api/v1"}).items():
        if group in ("", "apps", "autoscaling", "batch", "policy") or group.endswith(".k8s.io"):
            resources = {each["name"]: each for each in cluster.request("GET", path)["resources"]}
            for name, each in resources.items():
                if "watch" in each["verbs"]:
                    served[group, name] = each["namespaced"], f"{name}/status" in resources
    assert served == BUILT_IN
