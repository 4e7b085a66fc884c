"""Finding a recorded resource whose API version is no longer served."""

from unittest.mock import Mock

import pytest

from metacontroller.kube.discovery import Discovery, served_in
from metacontroller.model.errors import ApiError, ResourceNotFound
from tests.builders import SITES, rule
from tests.unit.refusals import DOWN

GROUP = {"name": "example.com", "versions": [{"groupVersion": "example.com/v2", "version": "v2"}]}
SERVED = {"name": "sites", "kind": "Site", "namespaced": True, "verbs": ["list", "watch"]}
DOCUMENTS = {
    "/api": {"kind": "APIVersions", "versions": ["v1"]},
    "/api/v1": {"resources": []},
    "/apis": {"kind": "APIGroupList", "groups": [GROUP]},
    "/apis/example.com": GROUP,
    "/apis/example.com/v2": {"resources": [SERVED]},
}


def server(clock, down=""):
    async def send(request, **_):
        if request.target == down:
            raise DOWN
        if request.target not in DOCUMENTS:
            raise ApiError(404, "NotFound", "no such path")
        return Mock(decode=lambda: DOCUMENTS[request.target])

    return Mock(clock=clock, send=send)


@pytest.mark.parametrize("down", ["", "/api", "/api/v1"])
async def test_a_rule_gets_its_hint_even_while_another_api_is_down(clock, down):
    with pytest.raises(ResourceNotFound, match=r"example\.com/v2"):
        await Discovery(server(clock, down), 30).require("childResources[0]", rule(SITES))


async def test_it_is_found_in_the_new_version(clock):
    found = await Discovery(server(clock), 30).find_in_any_version("example.com/v1", "sites")
    assert (found.api_version, found.kind) == ("example.com/v2", "Site")


@pytest.mark.parametrize(
    ("version", "plural"), [("example.com/v1", "blogs"), ("other.com/v1", "sites"), ("v1", "sites")]
)
async def test_a_resource_of_another_name_or_group_is_not_taken_for_it(clock, version, plural):
    assert await Discovery(server(clock), 30).find_in_any_version(version, plural) is None


@pytest.mark.parametrize("down", ["/apis/example.com", "/apis/example.com/v2"])
async def test_a_failed_request_is_no_proof_that_it_is_gone(clock, down):
    with pytest.raises(ApiError):
        await Discovery(server(clock, down), 30).find_in_any_version("example.com/v1", "sites")


async def test_a_malformed_api_version_is_never_requested():
    assert await served_in(None, "a/b/c") == []
