"""Prints output for people: at most 100 columns wide, respecting NO_COLOR, and with users' text escaped."""

import os
import re

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.text import Text

from metacontroller.runtime.text import printable

WIDTH = 100
_MIN_WIDTH = 60
_CLAUSE_END = re.compile(r"(?<=[:;,.?]) (?!true\b|false\b)")
_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def console(*, stderr: bool = False) -> Console:
    """Create a console that prints text literally, without markup, emoji codes or wrapping."""
    # Under NO_COLOR, rich would still send bold and dim, and move the cursor.
    force_terminal = False if os.environ.get("NO_COLOR") else None
    out = Console(
        stderr=stderr,
        force_terminal=force_terminal,
        markup=False,
        highlight=False,
        emoji=False,
        soft_wrap=True,
    )
    out.width = max(min(out.width, WIDTH), _MIN_WIDTH) if out.file.isatty() else WIDTH
    return out


def plain(text: str, style: str = "") -> Text:
    """Make untrusted text safe to print, by escaping the characters that a terminal would act on."""
    return Text(printable(text), style)


def say(out: Console, text: Text, first: str = "", rest: str | None = None) -> None:
    """Print a wrapped paragraph. `first` is the prefix of its first line, and `rest` that of the others.

    A message on a redirected standard error is not wrapped, because it is probably going to a log.
    """
    rest = f"{first}  " if rest is None else rest
    if out.stderr and not out.file.isatty():
        out.print(Text.assemble(first, text))
        return
    room = out.width - max(len(first), len(rest))
    for number, line in enumerate(_broken_between_clauses(text, room).wrap(out, room, overflow="fold")):
        line.rstrip()
        out.print(Text.assemble(rest if number else first, line))


def say_command(out: Console, command: str, indent: str) -> None:
    """Print a shell command so that it can be pasted: a long one is continued with backslashes."""
    room = out.width - len(indent) - len("   \\")
    lines = [""]
    for word in printable(command).split(" "):
        if lines[-1] and len(lines[-1]) + len(word) >= room:
            lines.append("")
        lines[-1] += f"{word} "
    out.print(Text(indent + f"\\\n{indent}  ".join(lines).rstrip(), "cyan"))


def coloured_diff(diff: str, width: int = WIDTH) -> Text:
    """Colour a unified diff: added lines green, and removed lines red. A long line continues after `>`."""
    lines = []
    for line in map(printable, diff.split("\n")):
        mark = line[:1]
        style = _STYLES.get(mark, "dim")
        first, *further = chop_cells(line, width - len("+>")) or [""]
        lines.append(Text(first, style))
        lines += [Text(f"{mark}>{part}", style) for part in further]
    return Text("\n").join(lines)


def _broken_between_clauses(text: Text, room: int) -> Text:
    """Break lines between clauses where possible, so that a search for a hook's message still finds it."""
    first, *clauses = _CLAUSE_END.split(text.plain)
    lines = [first]
    for clause in clauses:
        fits = cell_len(f"{lines[-1]} {clause}") <= room
        # A clause that is too long for any line will be wrapped anyway, so it starts on this one.
        if fits or cell_len(clause) > room:
            lines[-1] += f" {clause}"
        else:
            lines.append(clause)
    return Text("\n".join(lines), text.style, spans=text.spans)
