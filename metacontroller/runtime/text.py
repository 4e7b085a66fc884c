"""Users' text on a terminal."""


def printable(text: str) -> str:
    """Make users' text safe to print, by spelling out whatever a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
