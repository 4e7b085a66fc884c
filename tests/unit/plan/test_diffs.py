"""A diff shows what a write changes, and never a Secret's values."""

from metacontroller.model.objects import SECRETS
from metacontroller.plan import diffs
from metacontroller.plan.writes import Write
from tests.builders import LAST_APPLIED, body, cached_object


def test_a_diff_of_a_secret_shows_which_keys_change_and_no_value():
    old = {"same": "private-1", "rotated": "private-2"}
    before = cached_object(SECRETS, meta={"annotations": {LAST_APPLIED: "private-2"}}, data=old)
    after = body(SECRETS, data=old | {"rotated": "private-3", "added": "private-4"})
    text = diffs.unified(Write("update", "update", SECRETS, before.key, after, "", before))
    assert "private" not in text
    changed = [line.partition(":")[0].replace(" ", "") for line in text.splitlines() if line[0] in "+-"]
    assert sorted(changed) == ["+added", "+rotated", "-rotated"]
