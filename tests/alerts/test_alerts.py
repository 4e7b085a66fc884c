"""`make alert-test`: the chart's alerts fire when they should, on promtool's virtual time.

It is apart from `make test`, which fetches what it needs, because conda-forge has no promtool.
"""

import shutil
import subprocess

import pytest
import yaml

from tests.rig.helm import Helm

FULL = "mc-metacontroller-helm"
FIRST = f'namespace="system", pod="{FULL}-0"'
SECOND = f'namespace="system", pod="{FULL}-1"'
SHOP = 'controller_type="CompositeController", controller_name="shop"'
ABOUT_SHOP = f'namespace="system", {SHOP}'
DOWN = {"MetacontrollerDown": f'namespace="system", statefulset="{FULL}"'}
# A value for each minute. "1x20" is 1 for twenty minutes, and the alerts are read in the last of them.
HEALTHY = {
    f"up{{{FIRST}}}": "1x20",
    f"metacontroller_controller_ready{{{FIRST}, {SHOP}}}": "1x20",
    f"metacontroller_failing_parents{{{FIRST}, {SHOP}}}": "0x20",
    f"metacontroller_deletions_held{{{FIRST}, {SHOP}}}": "0x20",
}
# name: (series, the labels of each alert that fires)
CASES = {
    "healthy": (HEALTHY, {}),
    "parents fail": (
        HEALTHY | {f"metacontroller_failing_parents{{{FIRST}, {SHOP}}}": "3x20"},
        {"MetacontrollerParentsFailing": ABOUT_SHOP},
    ),
    "parents fail across a change of leader": (
        HEALTHY
        | {
            f"metacontroller_failing_parents{{{FIRST}, {SHOP}}}": "3x9 stale",
            f"metacontroller_failing_parents{{{SECOND}, {SHOP}}}": "_x10 3x10",
        },
        {"MetacontrollerParentsFailing": ABOUT_SHOP},
    ),
    "parents began to fail ten minutes ago": (
        HEALTHY | {f"metacontroller_failing_parents{{{FIRST}, {SHOP}}}": "0x9 3x10"},
        {},
    ),
    "deletions are held": (
        HEALTHY | {f"metacontroller_deletions_held{{{FIRST}, {SHOP}}}": "2x20"},
        {"MetacontrollerDeletionsHeld": ABOUT_SHOP},
    ),
    "a controller is not ready": (
        HEALTHY | {f"metacontroller_controller_ready{{{FIRST}, {SHOP}}}": "0x20"},
        {"MetacontrollerControllerNotReady": ABOUT_SHOP},
    ),
    "a controller is not ready on one of two sharded replicas": (
        HEALTHY | {f"metacontroller_controller_ready{{{SECOND}, {SHOP}}}": "0x20"},
        {"MetacontrollerControllerNotReady": ABOUT_SHOP},
    ),
    "parents fail on one of two sharded replicas": (
        HEALTHY | {f"metacontroller_failing_parents{{{SECOND}, {SHOP}}}": "3x20"},
        {"MetacontrollerParentsFailing": ABOUT_SHOP},
    ),
    "parents loop": (
        HEALTHY | {f"metacontroller_looping_parents{{{FIRST}, {SHOP}}}": "1x20"},
        {"MetacontrollerParentsLooping": ABOUT_SHOP},
    ),
    "a parent has been finalizing for twenty minutes": (
        HEALTHY | {f"metacontroller_oldest_finalizing_seconds{{{FIRST}, {SHOP}}}": "0+60x20"},
        {},
    ),
    "a parent has been finalizing for an hour": (
        HEALTHY | {f"metacontroller_oldest_finalizing_seconds{{{FIRST}, {SHOP}}}": "2400+60x20"},
        {"MetacontrollerFinalizingTooLong": ABOUT_SHOP},
    ),
    "scrapes fail": ({f"up{{{FIRST}}}": "1 0x19"}, DOWN),
    "the Pod is gone": ({f"up{{{FIRST}}}": "1 stale"}, DOWN),
    "a restart": ({f"up{{{FIRST}}}": "1x9 0x2 1x7"}, {}),
    "one of two replicas is left": (HEALTHY | {f"up{{{SECOND}}}": "0x20"}, {}),
    "only other releases run": (
        {
            f'up{{namespace="other", pod="{FULL}-0"}}': "1x20",
            f'up{{namespace="system", pod="{FULL}-canary-0"}}': "1x20",
            f'metacontroller_failing_parents{{namespace="other", pod="{FULL}-0", {SHOP}}}': "3x20",
        },
        DOWN,
    ),
}


@pytest.fixture
def evaluate(tmp_path):
    """Runs one of promtool's test cases against the rules that the chart renders."""
    promtool = shutil.which("promtool")
    assert promtool, "promtool is not in PATH: it comes with Prometheus, as in `apt install prometheus`"

    def run(series, checks, **values):
        rendered = Helm(tmp_path).render(prometheusRule={"enabled": True, **values})
        (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rendered["PrometheusRule", FULL]["spec"]))
        inputs = [{"series": name, "values": samples} for name, samples in series.items()]
        case = {"interval": "1m", "input_series": inputs, **checks}
        (tmp_path / "test.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": [case]}))
        command = [promtool, "test", "rules", "test.yaml"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)

    return run


@pytest.mark.parametrize(("series", "firing"), CASES.values(), ids=CASES)
def test_exactly_these_alerts_fire(evaluate, series, firing):
    samples = [
        {
            "labels": f'ALERTS{{alertname="{name}", alertstate="firing", severity="warning", {labels}}}',
            "value": 1,
        }
        for name, labels in firing.items()
    ]
    check = {"expr": 'ALERTS{alertstate="firing"}', "eval_time": "20m", "exp_samples": samples}
    done = evaluate(series, {"promql_expr_test": [check]})
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_delay_the_severity_and_extra_rules_are_the_user_s(evaluate):
    extra = {"alert": "Mine", "expr": "up == 1", "annotations": {"summary": "{{ $labels.pod }} is up"}}
    ours = {
        "exp_labels": {
            "severity": "page",
            "namespace": "system",
            "controller_type": "CompositeController",
            "controller_name": "shop",
        },
        "exp_annotations": {
            "summary": "CompositeController shop has parents that fail to sync.",
            "description": "`metacontroller status shop` says why.",
        },
    }
    theirs = {
        "exp_labels": {"namespace": "system", "pod": f"{FULL}-0"},
        "exp_annotations": {"summary": f"{FULL}-0 is up"},
    }
    checks = [
        {"eval_time": "3m", "alertname": "MetacontrollerParentsFailing", "exp_alerts": [ours]},
        {"eval_time": "3m", "alertname": "Mine", "exp_alerts": [theirs]},
    ]
    series, _ = CASES["parents fail"]
    values = {"for": "2m", "severity": "page", "extraRules": [extra]}
    done = evaluate(series, {"alert_rule_test": checks}, **values)
    assert done.returncode == 0, done.stdout + done.stderr
