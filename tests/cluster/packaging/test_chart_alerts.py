"""The chart's alerts fire in a real Prometheus that scrapes the real daemon."""

import shutil
from contextlib import contextmanager

import yaml

from metacontroller.dev import programs
from metacontroller.dev.process import Process
from tests.rig.api import rule
from tests.rig.helm import Helm
from tests.rig.manager import local_get
from tests.rig.samples import config, from_spec
from tests.rig.waiting import eventually, free_port

FULL = "mc-metacontroller-helm"


@contextmanager
def prometheus(folder, rules, metrics_port):
    """Scrapes that port as the release's Pod. Gives a function that lists the firing alerts."""
    target = {"targets": [f"127.0.0.1:{metrics_port}"], "labels": {"namespace": "system", "pod": f"{FULL}-0"}}
    settings = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "200ms"},
        "rule_files": ["rules.yaml"],
        "scrape_configs": [{"job_name": "daemon", "static_configs": [target]}],
    }
    (folder / "rules.yaml").write_text(yaml.safe_dump(rules))
    (folder / "prometheus.yml").write_text(yaml.safe_dump(settings))
    program = shutil.which("prometheus") or programs.fetch(["prometheus"]) / "prometheus"
    port = free_port()
    command = [
        program,
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address=127.0.0.1:{port}",
    ]

    def firing():
        alerts = local_get(port, "/api/v1/alerts").json()["data"]["alerts"]
        labels = [alert["labels"] for alert in alerts if alert["state"] == "firing"]
        return {(each["alertname"], each.get("controller_name")) for each in labels}

    with (folder / "prometheus.log").open("wb") as log:
        server = Process(command, log, cwd=folder)
    try:
        yield firing
    finally:
        server.stop()
        print((folder / "prometheus.log").read_text())


def test_each_trouble_fires_its_alert_and_a_dead_daemon_fires_its_own(scene, tmp_path):
    rendered = Helm(tmp_path).render(prometheusRule={"enabled": True, "for": "0s"})
    daemon = scene.start()
    with prometheus(tmp_path, rendered["PrometheusRule", FULL]["spec"], daemon.metrics_port) as firing:
        hook = scene.hook(from_spec)
        limit = {"count": 0, "windowSeconds": 600}
        scene.composite(hook, rule("ConfigMap"), name="running", deletionLimit=limit)
        scene.composite(hook, parent={"apiVersion": "lab.test/v1", "resource": "absentees"}, name="waiting")
        scene.thing("failing", want="not a list")
        scene.thing(want=[config("child")])
        eventually(lambda: scene.status()["seen"] == 1, "the child")
        scene.want()
        troubles = {
            ("MetacontrollerParentsFailing", "running"),
            ("MetacontrollerDeletionsHeld", "running"),
            ("MetacontrollerControllerNotReady", "waiting"),
        }
        eventually(lambda: firing() == troubles, "an alert for each trouble", 60)

        daemon.terminate()
        eventually(lambda: firing() == {("MetacontrollerDown", None)}, "only MetacontrollerDown")
