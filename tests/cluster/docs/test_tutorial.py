"""The tutorial works when its commands are pasted one after another."""

import re
import subprocess

from tests.rig.cluster import ROOT
from tests.rig.dev import Dev

# A block of commands, and the block of their output if one follows directly.
STEP = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)


def test_the_tutorial(tmp_path):
    # Installing comes before the first numbered section, and the tests run from such an installation.
    text = (ROOT / "docs" / "tutorial.md").read_text().partition("\n## 1.")[2]
    steps = STEP.findall(text)
    start = next(n for n, (commands, _) in enumerate(steps) if commands.startswith("metacontroller dev"))
    for commands, _ in steps[:start]:
        subprocess.run(["bash", "-ec", commands], cwd=tmp_path, check=True)

    with Dev(tmp_path, "bash", "-ec", steps[start][0], cwd=tmp_path) as dev:
        dev.connect()
        for commands, shown in steps[start + 1 :]:
            printed = dev.shell(commands, cwd=tmp_path)
            assert printed.strip().endswith(shown.strip()), commands
        assert "sync failed" not in dev.output
