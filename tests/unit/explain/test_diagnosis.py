"""What `explain` says is wrong, and in which order, for facts that are made by hand."""

from datetime import datetime

import msgspec
import pytest

from metacontroller.cli import explain_view
from metacontroller.explain import report, request
from metacontroller.explain.diagnosis import diagnose
from metacontroller.explain.facts import Child, ControllerMatch, Facts, Patched, TypedObject
from metacontroller.model.buckets import ALL, bucket_of
from metacontroller.model.errors import Origin
from metacontroller.model.objects import CONFIG_MAPS, PODS, SECRETS
from metacontroller.model.reports import Details, Wait, WaitReason
from metacontroller.model.specs import CompositeSpec
from metacontroller.plan import lifecycle
from metacontroller.plan.core.baseline import Baseline, Standing
from metacontroller.plan.core.claims import Ownership
from metacontroller.plan.core.controller import ParentRef, ResolvedController, Resources
from metacontroller.plan.core.controller_types import read_controller
from metacontroller.plan.core.inventory import PatchedObject
from metacontroller.plan.core.outcome import Outcome
from metacontroller.plan.core.plan import Plan
from metacontroller.plan.core.snapshot import Snapshot
from metacontroller.preview.stored import ControllerObject
from metacontroller.runtime import redaction
from metacontroller.sync.baselines import Baselines
from tests.builders import PREFIX, SITES, TERMINATING, body, cached_object, owned, owner, rule, tracked
from tests.unit.explain.test_denials import denied

TIME = "2026-01-01T00:00:00Z"
LONG_AGO = "2025-01-01T00:00:00Z"
NOW = datetime.fromisoformat(TIME).timestamp()
HOOK = {"webhook": {"url": "http://user:password@hook/sync"}}
FINALIZER = "metacontroller.io/compositecontroller-sites"
PARENTS = {"apiVersion": "example.com/v1", "resource": "sites"}
FAILING = {"failing": 1, "failingParents": [{"namespace": "shop", "name": "web", "error": "out of cheese"}]}
OTHERS_FAILING = {"failingParents": [{"namespace": "shop", "name": "other", "error": "no"}]}
WAIT = Wait("ConfigMap shop/a", "create", "Pod shop/db", WaitReason.NOT_READY, "is not ready")


def condition(type_, status, reason, message=""):
    return {"type": type_, "status": status, "reason": reason, "message": message}


RUNNING = condition("Ready", "True", "Running")


def event(reason, message="m", at=TIME, type_="Warning", controller="CompositeController/sites", **details):
    annotations = {f"{PREFIX}details": msgspec.json.encode(Details(controller, **details)).decode()}
    return {
        "metadata": {"annotations": annotations},
        "type": type_,
        "reason": reason,
        "message": message,
        "lastTimestamp": at,
        "source": {"component": "metacontroller"},
    }


def pod(name="db", **status):
    return Child(TypedObject(PODS, cached_object(PODS, name, status=status)), rule(PODS), Ownership.OURS)


def facts(meta=None, spec=None, status=None, children=(), events=(), names=("sites",), seen=1):
    parent = owner({"generation": 1} | (meta or {}), status={"observedGeneration": seen})
    matches = []
    for name in names:
        controller = cached_object(
            CompositeSpec.RESOURCE,
            name,
            {"generation": 1},
            spec={"parentResource": PARENTS, "hooks": {"sync": HOOK}} | (spec or {}),
            status={"observedGeneration": 1, "conditions": [RUNNING], "lastSeen": TIME} | (status or {}),
        )
        stored = ControllerObject(CompositeSpec.RESOURCE, controller)
        kind = read_controller(*stored)
        resources = Resources({SITES: [kind.parent_selector(kind.spec.parent_resource)]}, {})
        match = ControllerMatch(stored, ResolvedController(kind, resources, False, "", ""))
        if match.controller.manages(SITES, parent.parent):
            phase = lifecycle.phase_of(match.controller, SITES, parent.parent, False)
            match = match._replace(snapshot=Snapshot(match.controller, parent, phase, NOW), children=children)
        matches.append(match)
    return Facts(TypedObject(SITES, parent.parent), NOW, matches, events)


PAUSED = {"annotations": {f"{PREFIX}paused": "true"}}
GOLD = {"parentResource": PARENTS | {"labelSelector": {"matchLabels": {"tier": "gold"}}}}
FINALIZING = {"hooks": {"sync": HOOK, "finalize": HOOK}}
OWN_BUCKET = bucket_of(("shop", "web"))
READY_POD = pod(phase="Succeeded")
PULLING = [{"name": "app", "state": {"waiting": {"reason": "ImagePullBackOff"}}}]


LIMIT_REACHED = {"conditions": [RUNNING, condition("DeletionsHeld", "True", "LimitReached")]}
DB_HELD = event("DeletionsHeld", objects=("Pod shop/db",))


def unexplained(standing):
    """The status of a controller that holds some parent's deletions, with this standing for ours."""
    baselines = Baselines({}, "")
    baselines.note_sync(ParentRef(SITES, ("shop", "web")), Outcome(Plan(baseline=Baseline(standing))), 0)
    return {
        "conditions": [RUNNING, condition("DeletionsHeld", "True", "Unexplained")],
        "baselines": baselines.stored({}, ALL, 0, at_once=True),
    }


def sharded(buckets, **entry):
    return {"shards": [{"replica": "daemon-0_id", "buckets": str(buckets), **entry}]}


def waiting(**details):
    return event("Waiting", "words that no program reads", type_="Normal", **details)


SKIPS = waiting(skip_children=True)


def of_controller(*names, **given):
    controllers = [each.stored for each in facts(names=("sites", *names), **given).matches]
    return Facts(TypedObject(*controllers[0]), NOW, controllers=controllers)


def of_config_map(parent, owned=True):
    controllers = [each.stored for each in parent.matches]
    alone = Facts(TypedObject(CONFIG_MAPS, cached_object()), NOW, controllers=controllers)
    return alone._replace(owners=[parent.subject], above=parent) if owned else alone


MAKES_CONFIG_MAPS = {"childResources": [{"apiVersion": "v1", "resource": "configmaps"}]}
UNNAMED_FAILING = OTHERS_FAILING | {"failing": 15, "parents": 15}


@pytest.mark.parametrize(
    ("given", "reasons", "words"),
    [
        (facts(children=[READY_POD]), [], ""),
        (facts(status=sharded(OWN_BUCKET)), [], ""),
        (facts(status=sharded(OWN_BUCKET + 1)), ["NoReplica"], "no replica syncs it"),
        (facts(status=UNNAMED_FAILING | sharded(OWN_BUCKET, **FAILING)), ["SyncError"], "out of cheese"),
        (facts(status=UNNAMED_FAILING | sharded(OWN_BUCKET)), [], ""),
        (of_controller(status=sharded("0-47")), ["NoReplica"], "16 of the 64 buckets"),
        (facts(names=()), ["NoController"], "sites.example.com"),
        (facts({"labels": {"tier": "tin"}}, GOLD), ["NotSelected"], "tier=gold, and the object has tier=tin"),
        (facts(spec={"suspend": True}), ["Suspended"], "writes nothing"),
        (facts(status={"lastSeen": LONG_AGO} | FAILING), ["Stale", "SyncError"], LONG_AGO),
        (facts(status={"observedGeneration": 0}), ["NoDaemon"], "present spec"),
        (
            facts(status={"conditions": [condition("Ready", "False", "Forbidden", "pods")]}),
            ["Forbidden"],
            "pods",
        ),
        (facts(names=("a", "b")), ["ParentConflict"], "a and b"),
        (facts(PAUSED, {"allowPause": True}, FAILING), ["Paused"], "leaves it alone"),
        (facts(PAUSED), ["PauseIgnored"], "all the same"),
        (facts(status=FAILING, children=[pod()], seen=0), ["SyncError", "ChildNotReady"], "cheese"),
        (
            facts(status=OTHERS_FAILING | {"failing": 11}, events=[event("SyncError", "x1")]),
            ["SyncError"],
            "x1",
        ),
        (facts(status=OTHERS_FAILING | {"failing": 1}, events=[event("SyncError")]), [], ""),
        (facts(status=LIMIT_REACHED, children=[READY_POD], events=[DB_HELD]), ["DeletionsHeld"], "shop/db"),
        (facts(status=LIMIT_REACHED, children=[READY_POD]), [], ""),
        (
            facts(status=unexplained(Standing.HELD), children=[READY_POD], events=[DB_HELD]),
            ["DeletionsHeld"],
            "shop/db",
        ),
        (facts(status=unexplained(Standing.HELD)), ["DeletionsHeld"], "some of its children"),
        (facts(status=unexplained(Standing.WANTED), children=[READY_POD], events=[DB_HELD]), [], ""),
        (
            facts(children=[pod()], events=[waiting(waits=(WAIT,), controller="DecoratorController/sites")]),
            ["ChildNotReady"],
            "",
        ),
        (
            facts(status=FAILING, children=[pod()], events=[waiting(waits=(WAIT,))]),
            ["SyncError", "Waiting"],
            "cheese",
        ),
        (facts(children=[pod("a"), pod(phase="Failed")]), ["ChildFailed", "ChildNotReady"], "shop/db"),
        (facts(children=[pod(containerStatuses=PULLING)]), ["ChildNotReady"], "ImagePullBackOff"),
        (facts(children=[pod()], events=[waiting(waits=(WAIT,))]), ["Waiting"], "shop/a"),
        (facts(children=[READY_POD], events=[waiting(waits=(WAIT,))]), [], ""),
        (facts(status={"waiting": 0}, events=[waiting(waits=(WAIT,))]), [], ""),
        (facts(TERMINATING | {"finalizers": [FINALIZER]}, FINALIZING), ["Finalizing"], "finalized: true"),
        (facts({"finalizers": [FINALIZER]}, FINALIZING | GOLD), ["Finalizing"], "no longer selected"),
        (facts(TERMINATING | {"finalizers": [f"{FINALIZER}-old"]}), ["FinalizerAbandoned"], "stuck"),
        (facts(TERMINATING | {"finalizers": ["example.com/x"]}), ["Finalizing"], "not metacontroller"),
        (facts({"finalizers": ["metacontroller.io/patches-composite-sites"]}), [], ""),
        (
            facts({"finalizers": ["metacontroller.io/patches-composite-old"]}),
            ["FinalizerAbandoned"],
            "if deleted",
        ),
        (facts(events=[event("SyncLoop", "data.now")]), ["SyncLoop"], "data.now"),
        (facts(events=[event("SyncLoop", at=LONG_AGO)]), [], ""),
        (facts(status=UNNAMED_FAILING), ["PossiblyFailing"], "15 of the 15 parents"),
        (facts(PAUSED, {"allowPause": True}, UNNAMED_FAILING), ["Paused"], ""),
        (facts(status={"waiting": 1}, events=[SKIPS]), ["Waiting"], "skipChildren"),
        (facts(status={"waiting": 0}, events=[SKIPS]), [], ""),
        (facts(status={"waiting": 1}, events=[SKIPS, waiting()]), [], ""),
        (facts(seen=None, events=[waiting(unfinished=True)]), ["Waiting"], "more than one sync"),
        (facts(events=[waiting(unfinished=True)]), [], ""),
        (of_controller(), [], ""),
        (of_controller(status={"looping": 2, "waiting": 1}), ["Waiting", "SyncLoop"], "waiting: 1"),
        (of_controller(status={"finalizing": 1, "oldestFinalizing": "Site a/b"}), ["Finalizing"], "Site a/b"),
        (of_controller("rival"), ["SelectorsOverlap"], "rival"),
        (of_config_map(facts(spec=GOLD | MAKES_CONFIG_MAPS)), ["NotSelected"], "under Site shop/web"),
        (of_config_map(facts(spec=MAKES_CONFIG_MAPS), owned=False), ["NoParent"], "nobody's child"),
        (of_config_map(facts(), owned=False), ["NoController"], "configmaps"),
        (facts(seen=0), ["NotSynced"], "present spec"),
        (facts(events=[event("SyncError", "x2")])._replace(matches=None), ["SyncError"], "x2"),
    ],
)
def test_the_cause_comes_first(given, reasons, words, capsys):
    found = diagnose(given)
    assert [each.reason for each in found] == reasons
    assert words in (found[0].message if found else "")
    explain_view.show(report.describe(given, []), NOW)
    shown = capsys.readouterr().out
    assert ("nothing is wrong" in shown) == (not reasons)
    assert "password" not in shown
    assert max(map(len, shown.splitlines())) <= 100


@pytest.mark.parametrize(
    ("origin", "remedy"),
    [
        (Origin.HOOK, "Read the hook's log"),
        (Origin.UNREACHABLE_HOOK, "See that the hook runs"),
        (Origin.MISSING_RIGHT, "Grant the daemon"),
        (None, "The daemon retries"),
    ],
)
def test_the_remedy_for_a_failure_goes_by_its_origin_and_not_its_words(origin, remedy):
    failing = {"namespace": "shop", "name": "web", "error": "the sync hook could not be called"}
    listed = facts(status={"failing": 1, "failingParents": [failing | {"origin": origin}]})
    unlisted = facts(status=UNNAMED_FAILING, events=[event("SyncError", failing["error"], origin=origin)])
    assert [diagnose(given)[0].remedy[: len(remedy)] for given in (listed, unlisted)] == [remedy, remedy]


@pytest.mark.parametrize(
    ("error", "events", "state"),
    [
        (None, [event("PatchConflict", objects=("ConfigMap shop/a",))], "in place"),
        ("no", [event("PatchConflict", objects=("ConfigMap shop/a",))], "not in place"),
        ("no", [event("SyncError", objects=("ConfigMap shop/a",))], "not in place"),
        ("no", [event("SyncError", objects=("ConfigMap shop/ab",))], "in place"),
    ],
)
def test_a_refused_patch_is_not_in_place_though_its_earlier_fields_are(error, events, state):
    failing = [{"namespace": "shop", "name": "web", "error": error}] if error else []
    given = facts(status={"failing": len(failing), "failingParents": failing}, events=events)
    patch = Patched(PatchedObject("v1", "ConfigMap", ("shop", "a"), False), "in place", ["data.y"])
    given = given._replace(matches=[given.matches[0]._replace(patches=[patch])])
    assert report.describe(given, [])["controllers"][0]["patches"][0]["state"] == state


def test_a_missing_right_is_told_once(capsys):
    error = denied("a", "b", "c")
    status = {
        "conditions": [condition("Ready", "False", "Forbidden", error)],
        "failing": 1,
        "failingParents": [{"namespace": "shop", "name": "web", "error": error}],
    }
    explain_view.show(report.describe(facts(status=status, events=[event("SyncError", error)]), []), NOW)
    shown = capsys.readouterr().out
    assert shown.count('"tenant"') == 1
    assert "metacontroller rbac" in shown


def test_of_too_many_children_the_one_that_a_problem_mentions_is_shown(capsys):
    children = [pod(f"db-{n}") for n in range(100, 160)]
    failing = [{"namespace": "shop", "name": "web", "error": "cannot update Pod shop/db-159: no"}]
    given = facts(status={"failing": 1, "failingParents": failing}, children=children)
    explain_view.show(report.describe(given, []), NOW)
    shown = capsys.readouterr().out
    assert shown.count("db-159") == 2, "in the problem and in the tree"
    assert "db-158" not in shown
    assert "and 20 more" in shown


def test_a_request_loses_secret_values_and_their_copies_but_no_name():
    secret = body(SECRETS, data={"password": "c3dvcmRmaXNo", "where": "c2hvcA=="})
    with redaction.Scope():
        shown = request.without_secrets(
            {"s": secret, "c": body(CONFIG_MAPS, data={"url": "db://swordfish@x"})}
        )
    assert shown["s"] == body(SECRETS, data={"password": "KGhpZGRlbik=", "where": "KGhpZGRlbik="})
    assert shown["c"] == body(CONFIG_MAPS, data={"url": "db://(hidden)@x"})


@pytest.mark.parametrize(("meta", "fate"), [(owned(), "will delete it"), (tracked(), "leaves it alone")])
def test_a_child_whose_parent_is_gone_is_told_whether_it_stays(meta, fate):
    given = Facts(TypedObject(CONFIG_MAPS, cached_object(meta=meta)), NOW, lost_owner="Site web")
    (finding,) = diagnose(given)
    assert finding.reason == "OwnerGone"
    assert f"garbage collector {fate}" in finding.remedy
