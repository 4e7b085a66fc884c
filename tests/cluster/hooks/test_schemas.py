"""Real requests and replies fit the published JSON Schemas."""

import json

import jsonschema
import pytest

from tests.rig.api import rule
from tests.rig.cluster import ROOT
from tests.rig.samples import config, from_spec
from tests.rig.waiting import eventually


def check(name, value):
    jsonschema.validate(value, json.loads((ROOT / "schemas" / f"{name}.json").read_text()))


@pytest.mark.parametrize(("kind", "version"), [("composite", "v1"), ("decorator", "v2")])
def test_what_hooks_are_sent_and_may_answer_fits_the_schemas(scene, api, kind, version):
    api.create(config("shared"))
    related = {"relatedResources": [rule("ConfigMap", names=["shared"], namespace=scene.name)]}
    sync, customize = scene.hook(from_spec), scene.hook(lambda _: related)
    finalize = scene.hook(lambda _: {"finalized": True})
    scene.start()
    getattr(scene, kind)(
        sync.spec(version), rule("ConfigMap"), hooks={"customize": customize, "finalize": finalize}
    )
    scene.thing(want=[config("a")])
    eventually(lambda: scene.status()["seen"] == 1, "the child")
    api.delete("Thing", "one")
    eventually(lambda: finalize.calls, "a finalize call")
    for call in (*sync.calls, *finalize.calls):
        check(f"{kind}-request", call.body)
    check(f"{kind}-reply", from_spec(sync.last))
    check("customize-request", customize.last)
    check("customize-reply", related)
    with pytest.raises(jsonschema.ValidationError):
        check(f"{kind}-request", customize.last)
