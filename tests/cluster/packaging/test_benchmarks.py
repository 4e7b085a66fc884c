"""The benchmark still runs. Its figures mean nothing at this size."""

import json
import subprocess
import sys

import pytest

from tests.rig.cluster import ROOT


def bench(*flags):
    return subprocess.run(
        [sys.executable, "-m", "benchmarks", *flags], cwd=ROOT, capture_output=True, text=True
    )


def test_a_small_run_reports_its_figures(tmp_path):
    done = bench("--parents=8", "--steps=converge, restart,", f"--json={tmp_path / 'figures.json'}")
    assert done.returncode == 0, done.stderr
    figures = json.loads((tmp_path / "figures.json").read_text())["ours"]
    assert figures["Converge: API requests a parent"] >= 5
    assert figures["Restart: peak MiB"] > 0
    assert 0 < figures["Converge: CPU seconds"] < 1000
    assert "|Converge: hook calls a parent|" in done.stdout
    assert "|Oldest Lease: seconds|" in done.stdout


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--steps=restrat", "choose from converge, restart"),
        ("--steps=,", "choose from converge, restart"),
        ("--json=no/such/figures.json", "no/such does not exist"),
        ("--json=docs", "is a directory"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(flag, words):
    done = bench(flag)
    assert done.returncode == 2
    assert words in done.stderr


def test_a_peer_that_exits_is_named_before_ours_is_measured(tmp_path):
    peer = tmp_path / "impostor"
    peer.write_text("#!/bin/sh\nexit 3\n")
    peer.chmod(0o755)
    done = bench("--parents=8", f"--peer={peer}")
    assert done.returncode == 1
    assert "impostor (peer): the manager exited with status 3" in done.stderr
    assert "Traceback" not in done.stderr
    assert "Ours: converge" not in done.stderr
