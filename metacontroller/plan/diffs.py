"""Formats a write as a unified diff for people to read. The diff never contains the values of Secrets."""

import difflib
from copy import deepcopy
from typing import Any

import yaml
from msgspec.structs import replace

from metacontroller.model import names, secrets
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import SECRETS, CachedObject, with_annotations
from metacontroller.plan import concealment
from metacontroller.plan.core.writes import Write
from metacontroller.plan.fields import paths

_OMITTED_METADATA = {"managedFields", "resourceVersion", "generation", "creationTimestamp", "uid"}
_CHANGED = "(hidden, changed)"


def unified(write: Write, scrubber: secrets.Scrubber) -> str:
    """Format what a write changes as a unified diff of YAML, without the file headers.

    `scrubber` knows the Secrets of the sync that planned the write. The result needs no further redaction.
    """
    before = write.before.decode() if write.before else None
    after = write.outcome()
    old = _shown(before)
    new = _shown(after)
    former = concealment.former_copies(old, new, scrubber)
    # If the old and the new value of a field are both hidden, they look equal and the diff would have no line
    # for the field. Mark the new value so that the change shows.
    for change in list(concealment.changes(old, new)):
        if change.new is not None:
            shown_old, shown_new = concealment.concealed([change.old, change.new], scrubber, former)
            if shown_old == shown_new:
                _mark_changed(new, change.place)
    if before and after and secrets.is_secret(after) and isinstance(after.get("data"), dict):
        for key, value in after["data"].items():
            if (before.get("data") or {}).get(key, value) != value:
                new["data"][key] = _CHANGED
    old_lines, new_lines = (_lines(concealment.concealed(side, scrubber, former)) for side in (old, new))
    return "\n".join(list(difflib.unified_diff(old_lines, new_lines, lineterm="", n=2))[2:])


def as_stored(write: Write, stored: CachedObject | None) -> Write:
    """Copy a write, with the result of its dry run as the expected outcome.

    A value that the server only normalizes, such as `1000m` to `1`, then does not show as a change.
    """
    if stored is None or write.verb == "delete":
        return write
    after = stored.decode()
    if write.before:
        return replace(write, after=after, paths=paths.differing(write.before.decode(), after, write.paths))
    if "status" not in write.body:
        after.pop("status", None)
    if not write.name:
        # The server generated this name for the dry run. The real creation will get a different one.
        after["metadata"].pop("name", None)
    return replace(write, after=after)


def changes_secret_data(write: Write) -> bool:
    """Whether a write changes the data of an existing Secret."""
    after = write.outcome()
    if write.resource.group_kind != SECRETS.group_kind or write.before is None or after is None:
        return False
    return (write.before.decode().get("data") or {}) != (after.get("data") or {})


def _mark_changed(holder: Any, place: concealment.Place) -> None:
    for step in place[:-1]:
        holder = holder[step]
    holder[place[-1]] = _CHANGED


def _lines(body: Object) -> list[str]:
    if not body:
        return []
    return yaml.safe_dump(body, allow_unicode=True, width=2**31).splitlines()


def _shown(body: Object | None) -> Object:
    """Copy an object for the diff, with Secret data masked and without bookkeeping metadata."""
    if body is None:
        return {}
    body = with_annotations(secrets.masked(body), dict.fromkeys([names.ORIGIN, *secrets.records_on(body)]))
    metadata = {field: value for field, value in body["metadata"].items() if field not in _OMITTED_METADATA}
    return deepcopy({**body, "metadata": metadata})
