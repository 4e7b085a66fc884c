"""What a parent may write inside a Namespace that its own reply names."""

import pytest

from metacontroller.model.objects import CONFIG_MAPS, NAMESPACES
from metacontroller.plan.core.questions import FindCached, FindResource, ReadBody
from tests.builders import NAMESPACE_LABELS, OUTSIDE_FINALIZER, PREFIX, body, cached_object, owned, tracked
from tests.unit.plan.syncs import ECHO, SHARED, config, controller, created, planned, snapshot

MANAGED = {"outside": {"clusterScoped": True}}
ADOPTING = MANAGED | {"adoptionPolicy": "IfUnowned"}


def made_for(address, **reference):
    return owned(uid="earlier", **reference) | {"annotations": {f"{PREFIX}parent": address}}


@pytest.mark.parametrize(
    ("rule", "name", "live", "expected", "failure"),
    [
        (MANAGED, "new", None, "after the Namespace", None),
        ({}, "new", None, "after the Namespace", None),
        (ADOPTING, "open", {"annotations": {f"{PREFIX}adoptable": "true"}}, "after the Namespace", None),
        (MANAGED, "open", tracked("other", "Site.example.com/elsewhere/web"), "never", "ChildConflict"),
        (MANAGED, "open", {}, "never", "ChildConflict"),
        ({}, "open", {}, "at once", None),
        ({}, "open", made_for("Site.example.com/shop/web"), "at once", None),
        ({}, "open", made_for("Site.example.com/elsewhere/web"), "never", "ChildConflict"),
        ({}, "open", owned(uid="other", name="blog"), "never", "ChildConflict"),
    ],
)
def test_when_the_contents_are_written(rule, name, live, expected, failure):
    existing = None if live is None else cached_object(NAMESPACES, name, live)
    answers = {
        FindCached: lambda asked: existing if asked.resource == NAMESPACES else None,
        ReadBody: existing,
    }
    seen = snapshot(controller({NAMESPACES: rule, CONFIG_MAPS: SHARED}))
    plan = planned(
        seen, body(NAMESPACES, name, {"labels": {"shared": "yes"}}), config("a", name), answers=answers
    )
    follows = [step.follows for step in plan.steps if getattr(step, "resource", None) == CONFIG_MAPS]
    assert (
        follows
        == {"never": [], "at once": [None], "after the Namespace": [("Namespace", ("", name))]}[expected]
    )
    assert [each.reason for each in plan.problems if each.failing] == ([failure] if failure else [])


def test_nothing_is_written_in_a_returned_namespace_whose_kind_has_no_rule():
    seen = snapshot(controller({CONFIG_MAPS: SHARED}))
    plan = planned(seen, body(NAMESPACES, "open"), config("a", "open"), answers={FindResource: NAMESPACES})
    assert (list(plan.steps), [each.failing for each in plan.problems]) == ([], [True])


@pytest.mark.parametrize(("name", "follows"), [("closed", ("Namespace", ("", "closed"))), ("open", None)])
def test_contents_wait_for_new_labels_only_if_the_old_ones_do_not_admit_them(name, follows):
    spec = controller({NAMESPACES: MANAGED | {"updateStrategy": {"method": "InPlace"}}, CONFIG_MAPS: SHARED})
    (live,) = created(spec, body(NAMESPACES, name, {"labels": NAMESPACE_LABELS[name]}))
    seen = snapshot(spec, live, meta={"finalizers": [OUTSIDE_FINALIZER]})
    answers = ECHO | {FindCached: lambda asked: live if asked.resource == NAMESPACES else None}
    relabelled = body(NAMESPACES, name, {"labels": {"shared": "yes", "tier": "gold"}})
    plan = planned(seen, relabelled, config("a", name), answers=answers)
    assert [write.follows for write in plan.writes if write.resource == CONFIG_MAPS] == [follows]
