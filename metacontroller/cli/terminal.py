"""Output for people. Colour follows the terminal and NO_COLOR, and users' text stays text."""

from rich.console import Console
from rich.text import Text

from metacontroller.runtime.logs import printable

_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


def coloured_diff(diff: str) -> Text:
    return Text("\n").join(Text(printable(line), _STYLES.get(line[:1], "dim")) for line in diff.split("\n"))
