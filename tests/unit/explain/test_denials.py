"""A missing right is told once, and nothing else is lost with its repeats."""

import pytest

from metacontroller.explain.denials import Denials


def denied(*names, verb="update"):
    return "; ".join(
        f'cannot {verb} ConfigMap shop/{name}: configmaps "{name}" is forbidden: User "tenant" cannot {verb}'
        ' resource "configmaps" in API group "" in the namespace "shop"'
        for name in names
    )


MORE = "; more is denied likewise"


@pytest.mark.parametrize(
    ("message", "shortened"),
    [
        ("out of cheese; redo", "out of cheese; redo"),
        (denied("a"), denied("a")),
        (denied("a", "b", "c"), denied("a") + MORE),
        (denied("a", "b") + "; cannot update Conf ... namespace", denied("a") + MORE),
        (denied("a", "b") + "; no cheese", denied("a") + "; no cheese" + MORE),
        (f"{denied('a')}; {denied('b', verb='patch')}", f"{denied('a')}; {denied('b', verb='patch')}"),
    ],
)
def test_only_repeats_are_left_out(message, shortened):
    assert Denials().shorten(message) == shortened
