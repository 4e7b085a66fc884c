"""The log's JSON lines."""

import json

import pytest
import structlog

from metacontroller.runtime import logs
from metacontroller.runtime.clock import Clock


@pytest.mark.parametrize(
    ("unix_time", "expected"),
    [
        (1767268800, "2026-01-01T12:00:00.000Z"),
        (1767268800.0075, "2026-01-01T12:00:00.007Z"),
        (1767268859.9995, "2026-01-01T12:00:59.999Z"),
    ],
)
def test_a_line_has_its_time_in_milliseconds(capsys, unix_time, expected):
    clock = Clock()
    clock.unix_time = lambda: unix_time
    logs.configure(0, clock, readable=False)
    try:
        structlog.get_logger().info("anything")
    finally:
        structlog.reset_defaults()
    assert json.loads(capsys.readouterr().err)["ts"] == expected
