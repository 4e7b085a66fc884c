"""The exit status and the totals of `plan`."""

import pytest

from metacontroller.cli.plan import exit_code, totals_of
from metacontroller.cli.plan_view import distinct_changes, show_totals
from metacontroller.model.objects import CONFIG_MAPS, NAMESPACES
from metacontroller.preview.parent import key_in


def write(action, target="ConfigMap shop/a", paths=(), secret=False):
    return {"action": action, "object": target, "paths": list(paths), "changesSecretData": secret}


def parent(name="web", **parts):
    empty = {"writes": [], "waiting": [], "held": [], "errors": [], "warnings": [], "paused": False}
    empty["finalized"] = False
    return {"controller": "c", "parent": name, **empty, **parts}


@pytest.mark.parametrize(
    ("parts", "fails_on"),
    [
        ({"writes": [write("update")]}, set()),
        ({"writes": [write("recreate")]}, {"delete"}),
        ({"writes": [write("recreate", secret=True)]}, {"delete", "secret"}),
        ({"writes": [write("update", "Secret shop/a")]}, set()),
        ({"writes": [write("adopt")]}, {"adopt"}),
        ({"held": ["ConfigMap shop/a"]}, {"delete"}),
        ({"finalized": True}, {"delete"}),
        ({"waiting": [write("delete")]}, {"delete"}),
        ({"waiting": [write("update", "Secret shop/a")]}, {"secret"}),
    ],
)
def test_each_sort_of_change_fails_only_its_own_gate(parts, fails_on):
    parents = [parent(**parts)]
    assert {sort for sort in ("delete", "secret", "adopt") if exit_code(parents, [sort])} == fails_on
    assert exit_code(parents, ["delete", "secret", "adopt"]) == bool(fails_on)
    assert exit_code(parents, []) == 1
    assert exit_code([*parents, parent(errors=["no"])], ["adopt"]) == 2


def test_a_summary_counts_parents_and_not_writes():
    twice = [write("update", f"ConfigMap shop/{name}", ["data.v"]) for name in "ab"]
    parents = [parent("p0", writes=[write("update", paths=["data.w"])])]
    parents += [parent(f"p{n}", writes=twice) for n in (1, 2)]
    found = [(each["paths"], each["parents"], each["exampleParent"]) for each in distinct_changes(parents)]
    assert found == [(("data.v",), 2, "p1"), (("data.w",), 1, "p0")]


@pytest.mark.parametrize(
    ("parents", "line"),
    [
        ([parent(errors=["no"])], "1 parent: 1 failed."),
        (
            [parent(), parent(None, errors=["no"])],
            "1 parent: nothing would change. 1 controller failed to start.",
        ),
        ([parent(None, errors=["no"])] * 2, "2 controllers failed to start."),
    ],
)
def test_controllers_that_fail_are_counted_apart_from_parents(parents, line, capsys):
    show_totals(totals_of(parents))
    assert capsys.readouterr().out.strip() == line


@pytest.mark.parametrize(
    ("resource", "written", "key"),
    [
        (CONFIG_MAPS, "shop/web", ("shop", "web")),
        (CONFIG_MAPS, "web", None),
        (NAMESPACES, "shop/web", None),
        (NAMESPACES, "web", ("", "web")),
    ],
)
def test_a_resource_holds_only_parents_of_its_scope(resource, written, key):
    assert key_in(resource, written) == key
