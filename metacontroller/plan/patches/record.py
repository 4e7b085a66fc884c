"""The record of what a parent has patched, in an annotation on that parent. It holds no values.

It is written, with a finalizer, before the first patch of each target. So the patches can be taken off
after any downtime, and when the hook no longer asks for the target. Which fields are ours is in the target's
managedFields.
"""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from metacontroller.model import jsontext
from metacontroller.model.errors import SyncError
from metacontroller.model.objects import CachedObject, Key, format_key, qualified
from metacontroller.plan.apply.desired import Identity

MOST_BYTES = 200 * 1024
"""The server allows 256 KiB for all of an object's annotations."""


class Target(NamedTuple):
    """One object that may have fields of ours."""

    api_version: str
    kind: str
    key: Key
    forced: bool
    """It has been patched under `force`, so its values stay when we let go."""

    @property
    def identity(self) -> Identity:
        """The object, whatever its API version."""
        return qualified(self.kind, self.api_version), self.key

    def __str__(self) -> str:
        return f"{self.kind} {format_key(self.key)}"


Record = Mapping[Identity, Target]


class _Group(msgspec.Struct, rename="camel", omit_defaults=True):
    api_version: str
    kind: str
    names: list[str]
    force: bool = False


def read_record(parent: CachedObject, annotation: str) -> dict[Identity, Target]:
    """The targets that a parent records. Raises SyncError if someone has garbled the annotation."""
    try:
        groups = msgspec.json.decode(parent.our_annotations.get(annotation, "[]"), type=list[_Group])
    except msgspec.DecodeError:
        raise SyncError(
            f"the parent's annotation {annotation} is no record of patches, so none is written or taken off;"
            " restore it, or remove it and so leave the fields that it recorded"
        ) from None
    targets = []
    for group in groups:
        for name in group.names:
            namespace, _, name = name.rpartition("/")
            targets.append(Target(group.api_version, group.kind, (namespace, name), group.force))
    return {target.identity: target for target in targets if target.key[1]}


def encode_record(record: Record) -> str | None:
    """The annotation's value; None for an empty record."""
    grouped: dict[tuple[str, str, bool], list[str]] = {}
    for target in sorted(record.values()):
        grouped.setdefault((target.api_version, target.kind, target.forced), []).append(
            format_key(target.key)
        )
    groups = [
        _Group(api_version, kind, names, forced) for (api_version, kind, forced), names in grouped.items()
    ]
    return jsontext.encode(groups).decode() if groups else None
