"""The benchmark still runs. Its figures mean nothing at this size."""

import json
import subprocess
import sys

from tests.rig.cluster import ROOT


def bench(*flags):
    return subprocess.run(
        [sys.executable, "-m", "benchmarks", *flags], cwd=ROOT, capture_output=True, text=True
    )


def test_a_small_run_reports_its_figures(tmp_path):
    done = bench("--parents=8", "--steps=restart", f"--json={tmp_path / 'figures.json'}")
    assert done.returncode == 0, done.stderr
    figures = json.loads((tmp_path / "figures.json").read_text())["ours"]
    assert figures["converge: API requests a parent"] >= 5
    assert figures["restart: peak MiB"] > 0
    assert all(name in done.stdout for name in figures)


def test_an_unknown_step_is_refused_with_the_choices():
    done = bench("--steps=restrat")
    assert done.returncode == 2
    assert "choose from converge, restart" in done.stderr
