"""What the client learns of the server, a schema or a missing right, is asked for once and does expire."""

import pytest

from metacontroller.kube import client, requests
from metacontroller.kube.openapi import Schemas
from metacontroller.kube.partial_writes import Change, PartialWrites
from metacontroller.model.objects import CONFIG_MAPS, Resource, with_labels
from metacontroller.plan.fields.schema import UNKNOWN
from metacontroller.runtime.clock import Clock
from tests.rig.api import RBAC, obj
from tests.rig.samples import config
from tests.rig.waiting import eventually


class StoppedClock(Clock):
    seconds = 0.0

    def now(self):
        return self.seconds


@pytest.fixture
async def connected(scene):
    """A client for a user without any right, and the requests that it has sent."""
    kubeconfig = scene.cluster.write_kubeconfig(scene.name, scene.cluster.impersonating(scene.name))
    async with client.connect(str(kubeconfig), None, clock=StoppedClock()) as connection:
        sent = []
        send = connection.send

        async def noting(request, **options):
            sent.append(request)
            return await send(request, **options)

        connection.send = noting
        yield connection, sent


async def test_a_schema_needs_no_right_is_fetched_once_and_is_then_only_revalidated(connected):
    connection, sent = connected
    schemas = Schemas(connection, 30)
    for seconds in (0, 29, 31, 32):
        connection.clock.seconds = seconds
        schema = await schemas.find(CONFIG_MAPS)
        assert schema.field("data").is_map(("data",))
    assert [each.target for each in sent] == ["/openapi/v3", "/openapi/v3/api/v1", "/openapi/v3"]
    assert await schemas.find(Resource("unserved.test/v1", "things", "Thing", True)) is UNKNOWN


async def test_a_denied_patch_is_tried_again_only_after_a_while(scene, api, connected):
    connection, sent = connected
    rights = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list", "update"]}
    role = {"apiGroup": RBAC.split("/")[0], "kind": "Role", "name": "narrow"}
    api.create(obj("Role", "narrow", rules=[rights]))
    api.create(obj("RoleBinding", "narrow", roleRef=role, subjects=[{"kind": "User", "name": scene.name}]))
    api.create(config("a", theirs="1"))
    listing = api.server + requests.path(CONFIG_MAPS, scene.name)
    eventually(lambda: api.http.get(listing, headers={"Impersonate-User": scene.name}).ok, "the role counts")

    writes = PartialWrites(connection)
    for seconds in (0, 599, 601):
        connection.clock.seconds = seconds
        before = await connection.read(CONFIG_MAPS, (scene.name, "a"))
        after = with_labels(before.decode(), {"at": str(seconds)})
        await writes.send(Change(CONFIG_MAPS, "", before, after), dry_run=False)
    assert [each.method for each in sent if each.method != "GET"] == ["PATCH", "PUT", "PUT", "PATCH", "PUT"]
    stored = api.get("ConfigMap", "a")
    assert (stored["metadata"]["labels"], stored["data"]) == ({"at": "601"}, {"theirs": "1"})
