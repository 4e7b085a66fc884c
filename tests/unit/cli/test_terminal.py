"""Output fits 100 columns, has no escape under NO_COLOR, and keeps users' text as text."""

import shlex

import pytest
from rich.cells import cell_len

from metacontroller.cli.terminal import coloured_diff, console, plain, say, say_command


@pytest.mark.parametrize("text", ["word " * 90, "x" * 350, "界" * 160, "[red]a[/red]; :smile: \x1b[2J\n" * 9])
def test_a_paragraph_fits_and_loses_nothing(text, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("NO_COLOR", "1")
    say(console(), plain(text, "bold red"), "    ")
    shown = capsys.readouterr().out
    assert "\x1b" not in shown
    assert max(map(cell_len, shown.splitlines())) <= 100
    assert "".join(shown.split()) == "".join(plain(text).plain.split())


def test_a_long_command_can_be_pasted(capsys):
    command = "kubectl annotate " + " ".join(f"argument-{n}" for n in range(30))
    say_command(console(), command, "  ")
    shown = capsys.readouterr().out
    assert max(map(len, shown.splitlines())) <= 100
    assert shlex.split(shown.replace("\\\n", "")) == command.split()


def test_a_long_line_of_a_diff_keeps_its_sign():
    lines = coloured_diff(" a\n+" + "x" * 20, 12).plain.split("\n")
    assert lines == [" a", "+" + "x" * 9, "+>" + "x" * 10, "+>x"]
