"""Controller specs: their defaults, and errors that name the field and what was meant."""

import pytest

from metacontroller.model import resources
from metacontroller.model.errors import InvalidSpec
from metacontroller.model.objects import CONFIG_MAPS
from metacontroller.plan.core.controller_types import parse_spec
from tests.builders import SITES, STATEFUL_SETS, rule

PODS = {"apiVersion": "v1", "resource": "pods"}
HOOK = {"webhook": {"url": "http://hook/sync"}}
SECRET = {"name": "login", "namespace": "shop"}
TOKEN = {"secretRef": SECRET | {"key": "token"}}


def composite(forbid_unknown=False, **fields):
    spec = {"parentResource": PODS, "hooks": {"sync": HOOK}} | fields
    return parse_spec("CompositeController", spec, forbid_unknown)


def child(**fields):
    return {"childResources": [PODS, PODS | fields]}


def webhook(**fields):
    return {"hooks": {"sync": {"webhook": HOOK["webhook"] | fields}}}


def test_every_addition_is_off_by_default():
    spec = composite(childResources=[PODS])
    (pods,) = spec.child_resources
    assert (pods.method, pods.adoption_policy, pods.deletion_policy) == ("OnDelete", "Never", "Delete")
    assert (pods.update_strategy.on_immutable_change, spec.finalizer_policy) == ("Fail", "Keep")
    assert not (pods.optional or pods.outside or pods.ignore_status_changes)
    assert not (spec.suspend or spec.allow_pause or spec.generate_selector or spec.deletion_limit)
    assert not spec.parent_resource.synced_condition


def test_only_hooks_with_a_webhook_and_a_meaning_are_called():
    spec = composite(hooks={"finalize": HOOK, "sync": {}, "preUpdateChild": HOOK, "postUpdateChild": HOOK})
    assert list(spec.hooks.called()) == ["finalize"]


@pytest.mark.parametrize(
    ("fields", "path", "remedy"),
    [
        ({"hooks": None}, "hooks", "hooks.sync.webhook"),
        ({"hooks": {"customize": HOOK}}, "hooks", "hooks.sync.webhook"),
        ({"parentResource": {"apiVersion": "v1"}}, "parentResource.resource", "missing"),
        ({"parentResource": "pods"}, "parentResource", "must be an object"),
        ({"workers": 0}, "workers", "1"),
        ({"applyStrategy": "merge"}, "applyStrategy", "server-side-apply"),
        ({"errorBackoff": {"initialSeconds": 2, "maxSeconds": 1}}, "errorBackoff", "maxSeconds"),
        ({"deletionLimit": {"count": 1}}, "deletionLimit.windowSeconds", "missing"),
        (child(updateStrategy={"method": "Inplace"}), "childResources[1].updateStrategy.method", "InPlace"),
        (
            child(updateStrategy={"onImmutableChange": "RecreateKeepPods"}),
            "childResources[1]",
            "statefulsets",
        ),
        (webhook(url=None, service=SECRET), "hooks.sync.webhook", "both service and path"),
        (webhook(url="hook/sync"), "hooks.sync.webhook", "http://"),
        (webhook(timeout="10"), "hooks.sync.webhook.timeout", "10s"),
        (webhook(caBundle={}), "hooks.sync.webhook.caBundle", "exactly one"),
        (
            webhook(caBundle={"inline": "x", "secretRef": SECRET}),
            "hooks.sync.webhook.caBundle",
            "exactly one",
        ),
        (webhook(authorization=TOKEN, basicAuth=TOKEN), "hooks.sync.webhook", "not both"),
        (
            webhook(authorization=TOKEN | {"type": "BASIC"}),
            "hooks.sync.webhook.authorization.type",
            "basicAuth",
        ),
    ],
)
def test_an_invalid_spec_names_the_field_and_the_remedy(fields, path, remedy):
    with pytest.raises(InvalidSpec) as raised:
        composite(**fields)
    named, _, complaint = str(raised.value).partition(": ")
    assert named == f"spec.{path}"
    assert remedy in complaint


@pytest.mark.parametrize(
    ("fields", "path", "hint"),
    [
        ({"childResource": []}, "childResource", "did you mean childResources?"),
        (
            child(updateStrategy={"methd": ""}),
            "childResources[1].updateStrategy.methd",
            "did you mean method?",
        ),
        (webhook(clientTls={}), "hooks.sync.webhook.clientTls", "did you mean clientTLS?"),
        ({"errorBackoff": {"zzz": 1}}, "errorBackoff.zzz", "the known fields are initialSeconds, maxSeconds"),
    ],
)
def test_an_unknown_field_is_ignored_or_else_named_with_the_nearest_name(fields, path, hint):
    assert composite(**fields).hooks.called()
    with pytest.raises(InvalidSpec) as raised:
        composite(forbid_unknown=True, **fields)
    assert str(raised.value) == f"spec.{path}: unknown field; {hint}"


@pytest.mark.parametrize(
    ("api_version", "plural", "hint"),
    [
        ("apps/v1", "statefulset", "resource: statefulsets with apiVersion: apps/v1"),
        ("v1", "StatefulSet", "resource: statefulsets with apiVersion: apps/v1"),
        ("example.com/v2", "sites.example.com", "resource: sites with apiVersion: example.com/v1"),
        ("example.com/v1", "zebras", "if it comes from a CRD"),
    ],
)
def test_a_resource_that_is_not_served_is_answered_with_the_nearest(api_version, plural, hint):
    mistaken = rule(apiVersion=api_version).model_copy(update={"resource": plural})
    assert hint in resources.suggestion(mistaken, [CONFIG_MAPS, SITES, STATEFUL_SETS])
