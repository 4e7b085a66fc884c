"""Output for people. Colour follows the terminal and NO_COLOR, and users' text stays text."""

from rich.console import Console
from rich.text import Text

from metacontroller.runtime.logs import printable

_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def console(*, stderr: bool = False) -> Console:
    """A console that prints text as it is: no markup, emoji codes or wrapping."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


def coloured_diff(diff: str) -> Text:
    """A unified diff, with added lines in green and removed ones in red."""
    lines = [Text(printable(line), _STYLES.get(line[:1], "dim")) for line in diff.split("\n")]
    return Text("\n").join(lines)
