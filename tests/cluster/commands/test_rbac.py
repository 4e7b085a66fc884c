"""What `rbac` knows of resources agrees with a real API server."""

from metacontroller.install.rights import BUILT_IN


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
    # The table is that of 1.34. An older server lacks some of it, and a newer one has more.
    minor = int(cluster.request("GET", "/version")["minor"])
    if minor == 34:
        assert served == BUILT_IN
    shared = served.keys() & BUILT_IN.keys()
    if minor < 28:
        # In older versions this resource had a status subresource, which nothing used.
        shared.remove(("networking.k8s.io", "networkpolicies"))
    assert len(shared) > 45
    assert {key: served[key] for key in shared} == {key: BUILT_IN[key] for key in shared}
