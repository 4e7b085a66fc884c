"""The bodies in the log hold no Secret value, and no copy of a present or a former one."""

import json

from metacontroller.model.objects import SECRETS
from metacontroller.protocol.requests import Vocabulary
from metacontroller.runtime import redaction
from metacontroller.sync import logged_bodies
from tests.builders import LAST_APPLIED, body


def shown(request, reply):
    with redaction.Scope():
        words = Vocabulary("parent", "children")
        texts = logged_bodies.shown(json.dumps(request).encode(), reply, words=words, field_manager="us")
        return redaction.redact_fields(texts)


def child(name, **data):
    record = {LAST_APPLIED: json.dumps(body(name=name, data=data))}
    return body(name=name, meta={"annotations": record}, data=data | {"defaulted": "by-the-server"})


def test_copies_are_hidden_in_the_children_and_in_their_records():
    key = "apiVersion: v1\nprivate-new"
    children = {
        "rotated": child("rotated", key="private-1", dropped="private-2", kept="open"),
        "deleted": child("deleted", key="private-3"),
    }
    request = {
        "parent": {"status": {"key": "private-4"}},
        "children": {"ConfigMap.v1": children},
        "related": {"Secret.v1": {"a": body(SECRETS, stringData={"key": key})}},
    }
    returned = body(name="rotated", data={"key": key.replace("\n", "\r\n  "), "kept": "open"})
    texts = shown(request, json.dumps({"children": [returned], "status": {"key": key}}).encode())
    assert "private" not in texts["request"] + texts["reply"]
    assert json.loads(texts["reply"])["children"] == [
        returned | {"data": {"key": "(hidden)", "kept": "open"}}
    ]
    assert json.loads(texts["request"])["children"]["ConfigMap.v1"]["rotated"]["data"] == {
        "key": "(hidden)",
        "dropped": "(hidden)",
        "kept": "open",
        "defaulted": "by-the-server",
    }


def test_without_secrets_a_request_is_shown_whole_even_beside_a_malformed_reply():
    request = {"children": {"ConfigMap.v1": {"a": child("a", key="open")}}}
    texts = shown(request, b"<html>")
    assert (json.loads(texts["request"]), texts["reply"]) == (
        request,
        "(6 bytes that cannot be shown as JSON)",
    )
