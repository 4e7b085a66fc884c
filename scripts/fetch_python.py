"""Fetches a version of Python from conda-forge, once, and prints the path of its program."""

import subprocess
import sys
from pathlib import Path

from metacontroller.dev.programs import fetch


def fetch_python(version: str) -> Path:
    """The interpreter, with bytecode for its standard library as in the image."""
    folder = fetch([f"python={version}"])
    python = folder / "python3"
    # The bytecode that it comes with is stale, and under PYTHONDONTWRITEBYTECODE no start would renew it.
    subprocess.run(
        [
            python,
            "-m",
            "compileall",
            "-q",
            "-x",
            "/(site-packages|test|tests)/",
            *folder.parent.glob("lib/python3.*"),
        ],
        check=True,
        stdout=sys.stderr,
    )
    return python


if __name__ == "__main__":
    print(fetch_python(sys.argv[1]))
