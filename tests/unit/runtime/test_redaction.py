"""Each exit hides the Secret values of the running sync, whatever code worded the text."""

import asyncio
import json

import pytest
import structlog

from metacontroller.kube.events import Recorder
from metacontroller.model.objects import CONFIG_MAPS, SECRETS
from metacontroller.plan.core.outcome import Outcome
from metacontroller.plan.core.plan import Plan
from metacontroller.plan.core.problems import Problem
from metacontroller.preview.sync import describe
from metacontroller.runtime import logs, redaction
from tests.builders import body, cached_object

SOURCES = {
    "cached": lambda: redaction.learn_objects(SECRETS, [cached_object(SECRETS, data={"key": "c2hvcA=="})]),
    "returned": lambda: redaction.learn_json([body(SECRETS, stringData={"key": "shop"})]),
    "credential": lambda: redaction.learn_values(["shop"]),
}


@pytest.fixture(params=SOURCES)
def secret(request):
    """The value is "shop", which is also the name of a namespace."""
    with redaction.Scope():
        SOURCES[request.param]()
        yield


def test_a_log_line_and_its_traceback(secret, clock, capsys):
    logs.configure(0, clock, readable=False)
    try:
        raise ValueError("sh" + "op")
    except ValueError:
        structlog.get_logger().exception("anything", parent="Site shop/web", new=["it is shop"])
    finally:
        structlog.reset_defaults()
    line = json.loads(capsys.readouterr().err)
    assert (line["parent"], line["new"]) == ("Site shop/web", ["it is (hidden)"])
    assert line["exception"].endswith("ValueError: (hidden)")


def test_an_event_but_not_the_name_of_what_was_deleted(secret, clock):
    recorder = Recorder(None, 1, 10, clock)
    recorder.record(CONFIG_MAPS, cached_object(), "Bad-shop", "it is shop", warning=True)
    recorder.record_writes(CONFIG_MAPS, cached_object(), "Deleted", ["Secret shop/a"], "it is shop")
    events = [recorder._waiting.get_nowait()[2] for _ in range(2)]
    assert [(each.reason, each.message) for each in events] == [
        ("Deleted", "Deleted Secret shop/a: it is (hidden)"),
        ("Bad-(hidden)", "it is (hidden)"),
    ]


def test_a_preview(secret):
    shown = describe(
        Outcome(Plan(problems=[Problem("SyncError", "shop"), Problem("New", "shop", failing=False)]))
    )
    assert shown["errors"] == shown["warnings"] == ["(hidden)"]


async def test_a_scope_covers_its_own_tasks_and_no_other_sync():
    async def sync(value):
        with redaction.Scope():
            redaction.learn_values([value])
            await asyncio.sleep(0)
            return await asyncio.create_task(say())

    async def say():
        return redaction.redact("first second")

    assert await asyncio.gather(sync("first"), sync("second")) == ["(hidden) second", "first (hidden)"]
    assert await say() == "first second"


def test_nothing_is_searched_until_there_is_text_to_show(monkeypatch):
    monkeypatch.delattr("metacontroller.model.secrets.Scrubber")
    monkeypatch.delattr("metacontroller.model.secrets.values_in")
    with redaction.Scope():
        for learn in SOURCES.values():
            learn()
        assert redaction.has_secrets()
