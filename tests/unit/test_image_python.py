"""The image, the benchmark and the manual agree on the version of Python."""

import re
import subprocess

from tests.rig.cluster import ROOT

BASE = re.search(r"^ARG BASE=(python:([\d.]+)-slim)$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
IMAGE, VERSION = BASE.groups()


def test_the_benchmark_runs_on_the_version_of_the_image():
    # Even a dry run carries out a line that calls make again, so that line gets a shell that does nothing.
    dry_run = ["make", "--dry-run", "--eval=bench: SHELL := true", "bench"]
    commands = subprocess.run(dry_run, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert f"scripts.fetch_python {VERSION})" in commands
    assert f".venv-{VERSION}/bin/python -m benchmarks" in commands


def test_the_manual_names_the_base_of_the_image():
    assert f"`{IMAGE}`" in (ROOT / "docs/install.md").read_text()
