"""Shows a preview: each parent's writes as diffs, or one line for each distinct change."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from metacontroller.cli.terminal import coloured_diff, console, plain, say
from metacontroller.model.jsontext import Object

MARKS = {
    "create": ("+", "green"),
    "update": ("~", "yellow"),
    "status": ("~", "yellow"),
    "patch": ("~", "magenta"),
    "adopt": (">", "cyan"),
    "release": ("<", "cyan"),
    "recreate": ("!", "red"),
    "delete": ("-", "red"),
}
_NOTES = {
    "held": ("held for approval", "red"),
    "errors": ("error", "red"),
    "warnings": ("warning", "yellow"),
}
_TOTALS = {
    "status": "status to write",
    "held": "held",
    "waiting": "waiting",
    "paused": "paused and not previewed",
    "errors": "failed",
}
_WOULD_FINALIZE = "it is no longer selected, so it would be finalized; plan does not call that hook"
_DIFF_INDENT = " " * 6
_MAX_PATHS = 8


class _Change(NamedTuple):
    """The key that groups equal changes across parents."""

    action: str
    kind: str = ""
    paths: tuple[str, ...] = ()


def distinct_changes(parents: list[Object]) -> list[Object]:
    """List each distinct change with an example and its number of parents, the most common first."""
    affected: dict[_Change, set[str | None]] = {}
    examples: dict[_Change, Object] = {}
    for parent in parents:
        for change, example in _changes_of(parent):
            affected.setdefault(change, set()).add(parent["parent"])
            examples.setdefault(change, {"example": example, "exampleParent": parent["parent"]})
    commonest_first = sorted(affected, key=lambda change: -len(affected[change]))
    return [
        {**change._asdict(), "parents": len(affected[change]), **examples[change]}
        for change in commonest_first
    ]


def show_parents(parents: list[Object]) -> None:
    """Print everything that would happen, parent by parent."""
    out = console()
    for parent in parents:
        if not any(parent[part] for part in ("writes", "waiting", "finalized", *_NOTES)):
            continue
        say(out, plain(": ".join(filter(None, (parent["controller"], parent["parent"]))), "bold"))
        if parent["finalized"]:
            say(out, Text.assemble(("- finalize", "bold red"), plain(f": {_WOULD_FINALIZE}")), "  ")
        for write in parent["writes"]:
            _show_write(out, write)
        for waiting in parent["waiting"]:
            title = plain(f". later {waiting['action']} {waiting['object']}", "bold blue")
            say(out, Text.assemble(title, plain(f": {waiting['reason']}")), "  ")
        for part, (label, colour) in _NOTES.items():
            for text in parent[part]:
                say(out, Text.assemble((f"{label}: ", f"bold {colour}"), plain(text)), "  ")
        out.print()


def show_changes(changes: list[Object]) -> None:
    """Print what `distinct_changes` returns."""
    out = console()
    for change in changes:
        mark, colour = MARKS.get(
            change["action"], ("?", "red") if change["action"] == "error" else (".", "blue")
        )
        title = plain(f"{mark} {change['action']} {change['kind']}".rstrip(), f"bold {colour}")
        paths = ", ".join(change["paths"][:_MAX_PATHS])
        if (more := len(change["paths"]) - _MAX_PATHS) > 0:
            paths += f" and {more} more"
        where = f" ({paths})" if paths else ""
        say(
            out,
            Text.assemble(title, plain(f"{where}: {_parents(change['parents'])}, e.g. {change['example']}")),
        )


def show_totals(totals: Mapping[str, int]) -> None:
    """Print the last line of a preview."""
    counts = dict(totals)
    parents = counts.pop("parents")
    controllers = counts.pop("failedControllers")
    counts["errors"] -= controllers
    phrases = [f"{count} {_TOTALS.get(what, f'to {what}')}" for what, count in counts.items() if count]
    sentences = []
    if parents or not controllers:
        sentences.append(f"{_parents(parents)}: {', '.join(phrases) or 'nothing would change'}.")
    if controllers:
        sentences.append(f"{controllers} controller{'' if controllers == 1 else 's'} failed to start.")
    say(console(), Text(" ".join(sentences), "bold"))


def _changes_of(parent: Object) -> Iterator[tuple[_Change, str]]:
    for write in parent["writes"]:
        kind, _, name = write["object"].partition(" ")
        yield _Change(write["action"], kind, tuple(sorted(write["paths"]))), name
    for waiting in parent["waiting"]:
        kind, _, name = waiting["object"].partition(" ")
        yield _Change(f"later {waiting['action']}", kind), name
    if parent["finalized"]:
        kind, _, name = parent["parent"].partition(" ")
        yield _Change("finalize", kind), name
    for held in parent["held"]:
        kind, _, name = held.partition(" ")
        yield _Change("held", kind), name
    for action in ("error", "warning"):
        for text in parent[f"{action}s"]:
            yield _Change(action), f"{parent['parent'] or parent['controller']}: {text}"


def _show_write(out: Console, write: Object) -> None:
    mark, colour = MARKS[write["action"]]
    title = plain(f"{mark} {write['action']} {write['object']}", f"bold {colour}")
    say(out, Text.assemble(title, plain(f": {write['reason']}")), "  ")
    if write["diff"]:
        for line in coloured_diff(write["diff"], out.width - len(_DIFF_INDENT)).split("\n"):
            out.print(Text.assemble(_DIFF_INDENT, line))


def _parents(count: int) -> str:
    return f"{count} parent{'' if count == 1 else 's'}"
