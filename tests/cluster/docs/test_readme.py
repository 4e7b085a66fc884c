"""The README's controller runs as printed, and shows what the README says it does."""

import re

from tests.rig.cluster import ROOT
from tests.rig.dev import Dev
from tests.rig.waiting import eventually


def test_the_first_controller(tmp_path):
    section = (ROOT / "README.md").read_text().partition("## A whole controller")[2]
    blocks = dict(re.findall(r"^```(\w+)\n(.*?)^```", section, re.DOTALL | re.MULTILINE))
    (tmp_path / "greeter").mkdir()
    (tmp_path / "greeter" / "controller.yaml").write_text(blocks["yaml"])
    (tmp_path / "greeter" / "hook.py").write_text(blocks["python"])
    with Dev(tmp_path, "bash", "-ec", "metacontroller dev greeter", cwd=tmp_path) as dev:
        dev.connect()
        dev.shell(blocks["sh"], cwd=tmp_path)
        eventually(lambda: blocks["text"] in dev.output, "the output that the README shows")
        dev.shell("kubectl annotate service kubernetes greet-")
        eventually(lambda: "kubernetes" not in dev.shell("kubectl get configmaps"), "the ConfigMap goes")
