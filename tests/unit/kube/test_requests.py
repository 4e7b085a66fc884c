"""Each kind of write has its method, path and options, and users' text stays text."""

import json

import pytest

from metacontroller.kube import requests
from metacontroller.model.objects import LEASES, NAMESPACES, PODS

KEY = ("shop", "a")
POD = "/api/v1/namespaces/shop/pods/a"


@pytest.mark.parametrize(
    ("verb", "options", "method", "target", "form"),
    [
        ("create", {}, "POST", "/api/v1/namespaces/shop/pods", "json"),
        ("update", {"dry_run": True}, "PUT", f"{POD}?dryRun=All", "json"),
        ("status", {}, "PUT", f"{POD}/status", "json"),
        ("patch", {"subresource": "status"}, "PATCH", f"{POD}/status", "merge-patch+json"),
        ("patch", {"strict": True}, "PATCH", f"{POD}?fieldValidation=Strict", "merge-patch+json"),
        (
            "apply",
            {"field_manager": "a&b"},
            "PATCH",
            f"{POD}?fieldManager=a%26b&force=true",
            "apply-patch+yaml",
        ),
        ("delete", {}, "DELETE", POD, "json"),
    ],
)
def test_a_write(verb, options, method, target, form):
    request = requests.write(verb, PODS, KEY, {"a": 1}, **options)
    assert (request.method, request.target) == (method, target)
    assert (request.body, request.content_type) == (b'{"a":1}', f"application/{form}")


def test_the_dry_run_of_a_delete_says_so_in_its_body_which_is_all_that_the_server_reads():
    request = requests.write("delete", PODS, KEY, {"propagationPolicy": "Orphan"}, dry_run=True)
    assert json.loads(request.body) == {"propagationPolicy": "Orphan", "dryRun": ["All"]}


def test_names_cannot_leave_their_place_in_a_url():
    assert requests.path(NAMESPACES, "ignored", "a/b?c") == "/api/v1/namespaces/a%2Fb%3Fc"
    assert requests.path(LEASES, "a/b") == "/apis/coordination.k8s.io/v1/namespaces/a%2Fb/leases"
    assert requests.named("a,b=c") == {"fieldSelector": r"metadata.name=a\,b\=c"}
