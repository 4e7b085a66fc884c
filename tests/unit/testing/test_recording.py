"""How objects are written to expected files and diffs."""

import pytest
import yaml

from metacontroller.model.secrets import Scrubber
from metacontroller.testing.recording import as_yaml, scrubbed, timeless

TIME = "2024-01-01T00:00:00Z"


def test_times_are_dropped_only_from_metadata_and_status():
    data = {"when": TIME, "status": TIME, "observedGeneration": "1"}
    body = {"metadata": {"annotations": {"at": TIME}}, "data": data, "status": {"at": TIME, "all": [TIME]}}
    assert timeless(body) == {"metadata": {"annotations": {}}, "data": data, "status": {"all": ["(any)"]}}


def test_a_recorded_time_keeps_its_key():
    body = {"status": {"at": TIME, "observedGeneration": 1, "conditions": [{"lastTransitionTime": TIME}]}}
    assert timeless(body, placeholder="(any)") == {"status": {"at": "(any)", "conditions": [{}]}}


def test_several_lines_are_a_block():
    assert as_yaml([{"file": "a\nb\n", "word": "a"}]) == "file: |\n  a\n  b\nword: a\n"


@pytest.mark.parametrize(
    "text", ["a\nb", "a\n\n", "\n", " a\nb", "a \nb", "a\r\nb", "a\x85b\n", "a\n---\n\tb"]
)
def test_any_text_is_read_back_as_it_was(text):
    entries = [{"file": text}, {"file": text}]
    assert list(yaml.safe_load_all(as_yaml(entries))) == entries


def test_a_secret_of_several_lines_is_hidden():
    body = scrubbed({"files": ["key:\nsword\nfish\n"]}, Scrubber(["sword\nfish"]))
    assert body == {"files": ["key:\n(hidden)\n"]}
