"""How the local loop's events read in a terminal."""

import re

from metacontroller.cli.dev_view import TerminalView

WEB = {"level": "info", "controller": "sites", "parent": "shop/web"}
CALLED = {"msg": "hook called", "hook": "sync", "trigger": "a change", "seconds": 0.012}
WRITE = {"msg": "write", "action": "update", "object": "Service web", "reason": "port", "diff": "-80\n+81\n"}


def lines(capsys):
    return re.sub(r"\d\d:\d\d:\d\d ", "", capsys.readouterr().out).splitlines()


def test_a_write_stands_under_its_own_parent_when_syncs_interleave(capsys, clock):
    view = TerminalView(clock, verbose=True)
    for record in (WEB | CALLED, WEB | CALLED | {"parent": "shop/api"}, WEB | WRITE):
        view.daemon_record(record)
    assert lines(capsys)[2:] == ["shop/web [sites]", "  update Service web: port", "    -80", "    +81"]


def test_only_a_sync_that_writes_is_shown(capsys, clock):
    view = TerminalView(clock)
    for record in (WEB | CALLED | {"parent": "shop/api"}, WEB | CALLED, WEB | WRITE):
        view.daemon_record(record)
    assert lines(capsys)[:2] == [
        "shop/web [sites]: sync hook, 12 ms (a change)",
        "  update Service web: port",
    ]


def test_the_diff_of_a_creation_is_shortened_unless_verbose(capsys, clock):
    keys = [f"+  key{number}: x" for number in range(20)]
    diff = "\n".join(["@@ -0,0 +1,25 @@", "+apiVersion: v1", "+data:", *keys, "+metadata:", "+  name: web"])
    created = WEB | WRITE | {"action": "create", "diff": diff}
    TerminalView(clock).daemon_record(created)
    shown = [line.strip() for line in lines(capsys)[2:]]
    assert shown == ["+data:", *keys[:7], "(13 more lines; --verbose shows them)"]
    TerminalView(clock, verbose=True).daemon_record(created)
    assert [line.strip() for line in lines(capsys)[2:]] == diff.split("\n")


def test_warnings_are_shown_and_routine_lines_are_not(capsys, clock):
    view = TerminalView(clock)
    view.daemon_record({"level": "info", "msg": "starting"})
    view.daemon_record({"level": "warning", "msg": "watch failed", "resource": "pods"})
    assert lines(capsys) == ["watch failed resource=pods"]


def test_a_hooks_words_stay_text(capsys, clock):
    words = "[bold]:smile: \x1b[2J"
    view = TerminalView(clock)
    view.hook_output(words)
    view.daemon_record(WEB | {"msg": "sync failed", "error": words})
    view.daemon_record(WEB | WRITE | {"diff": f"+{words}"})
    shown = capsys.readouterr().out
    assert shown.count("[bold]:smile:") == 3
    assert "\x1b" not in shown
