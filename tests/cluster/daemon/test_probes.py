"""The process never looks healthy while it does nothing."""

import threading

import pytest

from tests.rig.waiting import eventually

IMPATIENT = ("informer.WATCH_SECONDS, informer.OVERDUE_SECONDS = (1, 1), 1", "process._UNHEALTHY_AFTER = 0.5")


@pytest.mark.parametrize("fault", ["refuses", "forbids", "never answers"])
def test_both_probes_fail_while_the_api_server(scene, relay, patched, fault):
    def refuse(method, path):
        if fault == "never answers":
            mended.wait(120)
        return None if mended.is_set() else {"refuses": 503, "forbids": 403}[fault]

    manager = scene.start(program=patched(*IMPATIENT), kubeconfig=relay.kubeconfig)
    mended, relay.refuse = threading.Event(), refuse
    try:
        eventually(lambda: manager.health("/readyz").status_code == 503, "not ready")
        eventually(lambda: manager.health("/healthz").status_code == 503, "not healthy")
    finally:
        mended.set()
    eventually(lambda: manager.health("/readyz").ok and manager.health("/healthz").ok, "both recover")


def test_a_short_outage_does_not_ask_for_a_restart(scene, relay, patched):
    manager = scene.start(program=patched(IMPATIENT[0]), kubeconfig=relay.kubeconfig)
    relay.refuse = lambda method, path: 404
    eventually(lambda: "install --crds-only" in manager.health("/readyz").text, "not ready, with the remedy")
    eventually(lambda: "cannot watch controllers" in manager.log.read_text(), "the log says so")
    assert manager.health("/healthz").ok


def test_a_controller_that_crashes_is_started_again(scene, patched):
    program = patched(
        "attempt, tries = runner.Runner._attempt, iter(range(99))",
        "runner.Runner._attempt = lambda *args: attempt(*args) if next(tries) else 1 / 0",
    )
    manager = scene.start(program=program)
    scene.composite(scene.hook(lambda _: {}))
    scene.thing()
    eventually(scene.status, "a sync")
    assert "ZeroDivisionError" in manager.log.read_text()


def test_any_other_task_that_dies_ends_the_process(scene, patched):
    manager = scene.start(program=patched("events.Recorder._store = lambda *_: 1 / 0"))
    scene.composite(scene.hook(lambda _: {}))
    assert manager.process.wait(60) != 0
    assert "ZeroDivisionError" in manager.log.read_text()
