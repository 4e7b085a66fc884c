"""The CRDs store what those of v4 store."""

import yaml

from tests.rig.cluster import CRDS


def test_the_crds_store_only_the_defaults_that_v4s_do():
    def defaults(schema, name=""):
        if "default" in schema:
            yield name, schema["default"]
        for field, inner in schema.get("properties", {}).items():
            yield from defaults(inner, field)
        if "items" in schema:
            yield from defaults(schema["items"], name)

    versions = [yaml.safe_load(path.read_text())["spec"]["versions"][0] for path in CRDS.glob("*.yaml")]
    assert {each for version in versions for each in defaults(version["schema"]["openAPIV3Schema"])} == {
        ("version", "v1"),
        ("key", "ca.crt"),
        ("certKey", "tls.crt"),
        ("privateKeyKey", "tls.key"),
        ("type", "Bearer"),
        ("usernameKey", "username"),
        ("passwordKey", "password"),
    }
