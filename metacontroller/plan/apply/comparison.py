"""A live child beside its desired state, as far as that can be judged without asking the server."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from metacontroller.model import jsontext
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject
from metacontroller.plan.apply import applied
from metacontroller.plan.apply.desired import Desired
from metacontroller.plan.apply.merge import Merged, merge
from metacontroller.plan.ownership.owner import Owner
from metacontroller.plan.paths import Path, differing, lookup


class InSync(NamedTuple):
    """What is remembered of a child that needs nothing."""

    version: str
    desired: int
    spelling: int | CachedObject
    """The differences that are only the server's way of storing what was asked for.

    After our own write it is the server's answer, in which they are found if they are ever needed.
    """


@dataclass
class Comparison:
    owner: Owner
    obj: CachedObject
    desired: Desired
    live: Object
    last: applied.Applied | None
    known: InSync | None
    merged: Merged

    @property
    def paths(self) -> tuple[Path, ...]:
        return self.merged.paths

    @property
    def dynamic(self) -> bool:
        """A child that still has the annotation is merged by it, even under server-side apply."""
        return not self.owner.server_side or bool(self.last and self.last.annotated)

    @cached_property
    def changed_mind(self) -> bool:
        """Whether the hook is known to have returned something else before."""
        if self.last and self.last.exact:
            return self.last.body is not self.desired.body and not applied.describes(
                self.last, self.desired.body
            )
        return self.known is not None and self.known.desired != self.desired.digest

    @cached_property
    def changed_paths(self) -> set[Path]:
        """The differences that may come from that."""
        if not self.changed_mind:
            return set()
        exact = self.last and self.last.exact and self.last.body
        return set(differing(exact, self.desired.body, self.paths) if exact else self.paths)

    @property
    def proven(self) -> bool:
        """Whether some difference is real, whatever the server would say."""
        # Failing a change by the hook, we have seen the child at rest, and it has moved since.
        return bool(self.changed_paths) if self.changed_mind else self.known is not None

    def blank(self, path: Path) -> bool:
        """Whether the hook has all along returned null, "" or 0 here, as Go does for what it leaves open."""
        holder = lookup(self.desired.body, path[:-1])
        if not isinstance(holder, dict) or path[-1] not in holder or path in self.changed_paths:
            return False
        return any(jsontext.same(holder[path[-1]], each) for each in (None, "", 0))

    def rest(self) -> InSync:
        stored = [(path, lookup(self.live, path)) for path in self.paths]
        spelling = jsontext.digest((self.desired.digest, stored)) if stored else 0
        return InSync(self.obj.version, self.desired.digest, spelling)

    @property
    def only_spelling(self) -> bool:
        if not self.paths:
            return True
        if self.known is None or self.known.desired != self.desired.digest:
            return False
        spelling = self.known.spelling
        if isinstance(spelling, CachedObject):
            spelling = compare(self.owner, spelling, self.desired, None).rest().spelling
        return spelling == self.rest().spelling

    def keeping(self, paths: Collection[Path]) -> Merged:
        return _merge(self.owner, self.live, self.last, self.desired, paths)


def compare(owner: Owner, obj: CachedObject, desired: Desired, known: InSync | None) -> Comparison:
    live = obj.decode()
    last = applied.last_applied(live, owner.field_manager)
    if last and last.exact and jsontext.digest(last.body) == desired.digest:
        # The usual case, and one in which the merge need not look for dropped fields.
        last = last._replace(body=desired.body)
    return Comparison(owner, obj, desired, live, last, known, _merge(owner, live, last, desired, ()))


def _merge(
    owner: Owner, live: Object, last: applied.Applied | None, desired: Desired, keep: Collection[Path]
) -> Merged:
    # Left out of both, our owner reference is like another writer's item, and so always stays.
    return merge(live, last and owner.disowned(last.body), owner.disowned(desired.body), keep)
