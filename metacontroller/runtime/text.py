"""Escapes untrusted text for printing on a terminal."""


def printable(text: str) -> str:
    """Escape the unprintable characters in a text, so that a terminal cannot interpret them as commands."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
