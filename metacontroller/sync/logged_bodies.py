"""Formats a hook's request and reply for the log, without Secret values or copies of them."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from metacontroller.model import jsontext, secrets
from metacontroller.model.errors import SyncError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig
from metacontroller.plan.concealment import concealed, former_copies
from metacontroller.plan.core.last_applied import last_applied
from metacontroller.protocol import limits
from metacontroller.protocol.requests import Vocabulary
from metacontroller.runtime import redaction


def shown(request: bytes, reply: bytes, *, words: Vocabulary, field_manager: str) -> dict[str, str]:
    """The fields `reply` and `request` of a log line. The reply need not be well formed."""
    texts = {}
    bodies = {}
    for name, body in (("reply", reply), ("request", request)):
        if len(body) > limits.MIB:
            texts[name] = f"({len(body)} bytes, too many to show)"
            continue
        texts[name] = f"({len(body)} bytes that cannot be shown as JSON)"
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            value = jsontext.decode(body)
            bodies[name] = secrets.masked(value)
            redaction.learn_json(value)
    with suppress(RecursionError):
        scrubber = redaction.scrubber()
        former = set(_former_copies(bodies, scrubber, words=words, field_manager=field_manager))
        for name, value in bodies.items():
            texts[name] = jsontext.encode(concealed(value, scrubber, former)).decode()
    return texts


def _former_copies(
    bodies: Object, scrubber: secrets.Scrubber, *, words: Vocabulary, field_manager: str
) -> Iterator[str]:
    """Find the strings in the request that may be copies of a Secret's previous value.

    They are the strings that the reply replaces with a Secret's value, or drops.
    """
    if not scrubber.deals_with_secrets:
        return
    returned = defaultdict(list)
    for field in (words.children, "patches"):
        items = dig(bodies, "reply", field)
        for item in items if isinstance(items, list) else ():
            returned[_identity(item)].append(item)

    parent = dig(bodies, "request", words.parent)
    status = dig(bodies, "reply", "status")
    yield from former_copies(dig(parent, "status"), status, scrubber, dropped=False)
    children = _objects_in(dig(bodies, "request", words.children))
    for live in (*children, *_objects_in(dig(bodies, "request", "related"))):
        for wanted in returned[_identity(live)]:
            if copies := former_copies(live, wanted, scrubber, dropped=False):
                yield from (*copies, *_last_applied_annotations(live))
    for child in children:
        # The live child has fields from the server that no reply ever had. Compare with what we last applied,
        # so that those do not look as if the reply had dropped them.
        applied = child
        with suppress(SyncError):
            if (last := last_applied(child, field_manager)) and not last.is_shape:
                applied = last.body
        for wanted in returned[_identity(child)] or [None]:
            if copies := former_copies(applied, wanted, scrubber):
                yield from (*copies, *_last_applied_annotations(child))


def _objects_in(groups: Object | None) -> list[Object]:
    """The objects of a request's `children` or `related`, apart from Secrets, which are masked already."""
    objects = (obj for group in (groups or {}).values() for obj in group.values())
    return [obj for obj in objects if not secrets.is_secret(obj)]


def _last_applied_annotations(live: Object) -> list[str]:
    return [live["metadata"]["annotations"][name] for name in secrets.records_on(live)]


def _identity(body: Any) -> tuple[str, str]:
    """An object's kind and name. The namespace is left out, because a reply may omit it."""
    return str(dig(body, "kind")), str(dig(body, "metadata", "name"))
