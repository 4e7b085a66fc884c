"""A write as a unified diff, for people. The values of Secrets are never in it."""

import difflib

import yaml

from metacontroller.model import names, secrets
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import with_strings
from metacontroller.plan.writes import Write

_NOISE = {"managedFields", "resourceVersion", "generation", "creationTimestamp", "uid"}


def unified(write: Write) -> str:
    before, after = write.before.decode() if write.before else None, write.outcome()
    shown = [_shown(before), _shown(after)]
    if before and after and secrets.is_secret(after) and isinstance(after.get("data"), dict):
        for key, value in after["data"].items():
            if (before.get("data") or {}).get(key, value) != value:
                shown[1]["data"][key] = "(hidden, changed)"
    # Unfolded, so that a value copied from a Secret stays in one piece and can be found.
    old, new = (
        yaml.safe_dump(each, allow_unicode=True, width=2**31).splitlines() if each else [] for each in shown
    )
    return "\n".join(list(difflib.unified_diff(old, new, lineterm="", n=2))[2:])


def _shown(body: Object | None) -> Object:
    if body is None:
        return {}
    body = with_strings(secrets.masked(body), "annotations", {names.LAST_APPLIED: None})
    return {
        **body,
        "metadata": {field: value for field, value in body["metadata"].items() if field not in _NOISE},
    }
