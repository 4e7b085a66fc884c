"""A write as a unified diff, for people. The values of Secrets are never in it."""

import difflib
from dataclasses import replace

import yaml

from metacontroller.model import names, secrets
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import SECRETS, CachedObject, with_strings
from metacontroller.plan import paths
from metacontroller.plan.writes import Write

_NOISE = {"managedFields", "resourceVersion", "generation", "creationTimestamp", "uid"}


def unified(write: Write) -> str:
    """What a write changes, as the lines of a unified diff of YAML, without its file headers."""
    before = write.before.decode() if write.before else None
    after = write.outcome()
    shown_before = _shown(before)
    shown_after = _shown(after)
    if before and after and secrets.is_secret(after) and isinstance(after.get("data"), dict):
        for key, value in after["data"].items():
            if (before.get("data") or {}).get(key, value) != value:
                shown_after["data"][key] = "(hidden, changed)"
    lines = list(difflib.unified_diff(_lines(shown_before), _lines(shown_after), lineterm="", n=2))
    return "\n".join(lines[2:])


def as_stored(write: Write, stored: CachedObject | None) -> Write:
    """A write whose outcome is the answer to its dry run, so that no respelling shows as a change."""
    if stored is None or write.verb == "delete":
        return write
    after = stored.decode()
    if write.before:
        return replace(write, after=after, paths=paths.differing(write.before.decode(), after, write.paths))
    if "status" not in write.body:
        after.pop("status", None)
    if not write.key[1]:
        # The real creation gets another.
        after["metadata"].pop("name", None)
    return replace(write, after=after)


def changes_secret_data(write: Write) -> bool:
    """Whether a write leaves an existing Secret with other data."""
    after = write.outcome()
    if write.resource.group_kind != SECRETS.group_kind or write.before is None or after is None:
        return False
    return (write.before.decode().get("data") or {}) != (after.get("data") or {})


def _lines(body: Object) -> list[str]:
    if not body:
        return []
    # Unfolded, so that a value copied from a Secret stays in one piece and can be found.
    return yaml.safe_dump(body, allow_unicode=True, width=2**31).splitlines()


def _shown(body: Object | None) -> Object:
    if body is None:
        return {}
    body = with_strings(secrets.masked(body), "annotations", {names.LAST_APPLIED: None})
    return {
        **body,
        "metadata": {field: value for field, value in body["metadata"].items() if field not in _NOISE},
    }
