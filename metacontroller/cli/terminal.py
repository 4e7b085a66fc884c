"""Output for people. It fits 100 columns, follows the terminal and NO_COLOR, and users' text stays text."""

import os

from rich.cells import chop_cells
from rich.console import Console
from rich.text import Text

from metacontroller.runtime.logs import printable

WIDTH = 100
_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def console(*, stderr: bool = False) -> Console:
    """A console that prints text as it is: no markup, emoji codes or wrapping."""
    # Under NO_COLOR, rich would still send bold and dim, and move the cursor.
    force_terminal = False if os.environ.get("NO_COLOR") else None
    return Console(
        stderr=stderr,
        force_terminal=force_terminal,
        width=WIDTH,
        markup=False,
        highlight=False,
        emoji=False,
        soft_wrap=True,
    )


def plain(text: str, style: str = "") -> Text:
    """Anyone's text, with whatever a terminal would act on spelt out."""
    return Text(printable(text), style)


def say(out: Console, text: Text, first: str = "", rest: str | None = None) -> None:
    """Print a paragraph, wrapped between words. `first` and `rest` go before its first and further lines.

    A message on a redirected standard error stays one line, since it is on its way to a log.
    """
    rest = f"{first}  " if rest is None else rest
    if out.stderr and not out.file.isatty():
        out.print(Text.assemble(first, text))
        return
    for number, line in enumerate(text.wrap(out, WIDTH - max(len(first), len(rest)), overflow="fold")):
        line.rstrip()
        out.print(Text.assemble(rest if number else first, line))


def say_command(out: Console, command: str, indent: str) -> None:
    """Print a shell command so that it can be pasted: a long one is continued with backslashes."""
    room = WIDTH - len(indent) - len("   \\")
    lines = [""]
    for word in printable(command).split(" "):
        if lines[-1] and len(lines[-1]) + len(word) >= room:
            lines.append("")
        lines[-1] += f"{word} "
    out.print(Text(indent + f"\\\n{indent}  ".join(lines).rstrip(), "cyan"))


def coloured_diff(diff: str, width: int = WIDTH) -> Text:
    """A unified diff, with added lines in green and removed ones in red. A long line continues after `>`."""
    lines = []
    for line in map(printable, diff.split("\n")):
        mark = line[:1]
        style = _STYLES.get(mark, "dim")
        first, *further = chop_cells(line, width - len("+>")) or [""]
        lines.append(Text(first, style))
        lines += [Text(f"{mark}>{part}", style) for part in further]
    return Text("\n").join(lines)
