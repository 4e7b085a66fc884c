"""While the API server refuses requests, nothing is mistaken for missing, and work resumes afterwards."""

import pytest

from tests.rig.api import rule
from tests.rig.samples import config, from_spec
from tests.rig.waiting import eventually


@pytest.mark.parametrize("code", [410, 429, 500])
def test_a_failed_list_never_looks_like_no_children(scene, api, relay, code):
    def refuse(method, path):
        if "/configmaps" in path:
            refused.append(path)
            return code if len(refused) <= 5 else None
        return None

    first, hook, refused = scene.start(), scene.hook(from_spec), []
    scene.composite(hook, rule("ConfigMap"))
    scene.thing(want=[config("a")])
    eventually(lambda: scene.status()["seen"] == 1, "the child")
    first.kill()
    scene.settle(hook, 0.3)
    calls, relay.refuse = len(hook.calls), refuse
    scene.start(kubeconfig=relay.kubeconfig)
    request = eventually(lambda: hook.calls[calls].body, "a sync once the list succeeds", 60)
    assert set(request["children"]["ConfigMap.v1"]) == {"a"}


@pytest.mark.parametrize("code", [429, 500])
def test_refused_writes_are_made_later(scene, api, relay, code):
    def refuse(method, path):
        if method != "GET" and "/configmaps" in path and len(refused) < 5:
            refused.append(path)
            return code
        return None

    scene.start(kubeconfig=relay.kubeconfig)
    scene.composite(scene.hook(from_spec), rule("ConfigMap", "InPlace"))
    scene.thing(want=[config("kept", v="1"), config("old")])
    eventually(lambda: scene.status()["seen"] == 2, "the children")
    kept, refused, relay.refuse = api.uid("ConfigMap", "kept"), [], refuse
    scene.want(config("kept", v="2"), config("new"))
    eventually(lambda: api.names("ConfigMap") == {"kept", "new"}, "the deletion and the creation")
    eventually(lambda: api.get("ConfigMap", "kept")["data"] == {"v": "2"}, "the update")
    assert (len(refused), api.uid("ConfigMap", "kept")) == (5, kept)
