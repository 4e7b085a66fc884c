"""The parts of a hook's URL that may hold its key are never shown."""

import json

import pytest

from metacontroller.model import secrets, urls
from metacontroller.model.errors import InvalidSpec
from metacontroller.model.schema import validate
from metacontroller.model.webhooks import Webhook

URL = "https://me:pa%24s@hook.shop/sync?mode=sync&code=function%2Bkey#fragment-key"


@pytest.mark.parametrize(
    ("url", "public"),
    [
        (URL, "https://hook.shop/sync"),
        ("http://me:p@ss@[::1]:80?a=b@c/d", "http://[::1]:80"),
        ("/v1/a@b?code=key", "/v1/a@b"),
        ("me:pass@hook/sync#key", "hook/sync"),
    ],
)
def test_the_public_part_is_the_scheme_the_host_and_the_path(url, public):
    assert urls.public(url) == public


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (URL, "https://(hidden)@hook.shop/sync(hidden)"),
        ("bad key function+key", "bad key (hidden)"),
        ("Basic bWU6cGEkcw==, or pa$s", "Basic (hidden), or (hidden)"),
        ("the sync mode is unknown to me", "the sync mode is unknown to me"),
    ],
)
def test_any_piece_that_may_be_a_key_is_found_but_no_ordinary_word(text, shown):
    assert secrets.Scrubber(urls.private_parts(URL)).scrub(text) == shown


def test_a_masked_controller_has_no_key_in_its_hooks_or_in_the_copy_that_kubectl_keeps():
    def controller(url, path, record):
        hooks = {"sync": {"webhook": {"url": url}}, "finalize": {"webhook": {"path": path}}}
        metadata = {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": record}}
        return {"kind": "DecoratorController", "metadata": metadata, "spec": {"hooks": hooks}}

    public = controller("https://hook.shop/sync", "/end", "(hidden)")
    assert secrets.masked(controller(URL, "/end?key=1", json.dumps({"url": URL}))) == public


def test_an_invalid_url_is_not_quoted():
    with pytest.raises(InvalidSpec) as raised:
        validate(Webhook, {"url": "http://me:pass/word@hook/sync"}, InvalidSpec)
    assert str(raised.value) == "the address must look like http://host/path or https://host:port/path"
