"""The tutorial works when its commands are pasted one after another."""

import re
import shlex

from tests.rig.cluster import ROOT
from tests.rig.dev import Dev, command

# A block of commands, and the block of their output if one follows, at most one line later.
STEP = re.compile(r"^```sh\n(.*?)^```\n(?:\n(?:[^\n]+\n\n)?```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)


def test_the_tutorial(tmp_path):
    # Installing comes before the first numbered section, and the tests run from such an installation.
    text = (ROOT / "docs" / "tutorial.md").read_text().partition("\n## 1.")[2]
    text = text.partition("\n## 7. Deploy")[0]
    steps = STEP.findall(text)
    start = next(n for n, (commands, _) in enumerate(steps) if commands.startswith("metacontroller dev"))
    for commands, _ in steps[:start]:
        assert command(*shlex.split(commands)[1:], cwd=tmp_path)[0] == 0

    with Dev(tmp_path, "bash", "-ec", steps[start][0], cwd=tmp_path) as dev:
        dev.connect()
        dev.expect("create Service default/hello")
        for commands, shown in steps[start + 1 :]:
            # The tutorial's one test run is meant to fail.
            is_test = commands.startswith("metacontroller test")
            printed = dev.shell(f"! {commands}" if is_test else commands, cwd=tmp_path)
            assert shown.strip() in printed, commands
        assert "sync failed" not in dev.output
