"""A live child beside its desired state, as far as that can be judged without a dry run."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial

from metacontroller.model import jsontext
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject
from metacontroller.plan.core import last_applied
from metacontroller.plan.core.child_cache import InSync
from metacontroller.plan.core.desired import Desired
from metacontroller.plan.core.owner import Owner
from metacontroller.plan.fields import managed_fields
from metacontroller.plan.fields.merge import Merged, in_applied_order, is_blank, merge
from metacontroller.plan.fields.paths import Path, differing, is_null, lookup
from metacontroller.plan.fields.schema import UNKNOWN, Schema
from metacontroller.plan.update import special_cases


@dataclass
class Comparison:
    """One child, what we last applied to it and what the hook wants now, with what follows from the three."""

    owner: Owner
    obj: CachedObject
    desired: Desired
    live: Object
    last: last_applied.Applied | None
    known: InSync | None
    """What we remember from the last time that the child needed nothing."""
    schema: Schema = UNKNOWN
    guessed: "Comparison | None" = None
    """The same comparison, as it was before the schema was known."""

    def with_schema(self, schema: Schema) -> "Comparison":
        """The comparison made again with the kind's schema, in which a meaningless new order is no change."""
        desired = self.desired
        if self.last:
            desired = desired.with_body(in_applied_order(desired.body, self.last.body, schema))
        return replace(self, desired=desired, schema=schema, guessed=self.guessed or self)

    @property
    def needs_schema(self) -> bool:
        """Whether the differences depend on how a list or a map merges. A changed scalar does not."""
        if self.guessed:
            return False
        if self.dropped:
            return True
        if any(isinstance(lookup(self.live, path), dict | list) for path in self.paths):
            return True
        if not (self.hook_changed and self.last and self.last.exact):
            return False
        # The hook's new order may happen to be the child's, and still differ from the record.
        last = self.last.body
        return any(
            isinstance(lookup(last, path), list) for path in merge(last, last, self.desired.body).paths
        )

    @cached_property
    def merged(self) -> Merged:
        """The live child with the hook's changes."""
        return self.keeping(())

    @property
    def paths(self) -> tuple[Path, ...]:
        """Where the child seems to differ. The server may yet normalize some of these away."""
        return self.merged.paths

    @cached_property
    def dropped(self) -> tuple[Path, ...]:
        """Those of the paths that the hook is known to have returned before, and no longer does."""
        if self.last is None or self.last.exact:
            return self.merged.dropped
        if self.last.is_shape:
            # What the hook sets to null may be a default that it never had an opinion on.
            return tuple(path for path in self.merged.dropped if not is_null(self.desired.body, path))
        # managedFields lists an atomic value as a whole, with the defaults that the server put into it.
        manager = self.owner.field_manager
        return tuple(
            path for path in self.merged.dropped if managed_fields.in_last_apply(self.live, manager, path)
        )

    def keeping(self, paths: Collection[Path]) -> Merged:
        """The live child with the hook's changes, except at these paths."""
        wanted = self._opinions(self.desired.body)
        return merge(self.live, self._last_opinions(wanted), wanted, self.schema, self.set_by_others, paths)

    def set_by_others(self, path: Path) -> bool:
        """Whether managedFields names another writer for this path of the live child."""
        return managed_fields.set_by_others(self.live, self.owner.field_manager, path)

    @property
    def dynamic(self) -> bool:
        """Whether dynamic apply is in force. Under server-side apply it is while the annotation lasts."""
        return not self.owner.server_side or bool(self.last and self.last.annotated)

    @cached_property
    def recorded(self) -> bool:
        """Whether the last-applied annotation is that of this desired child."""
        if not self.last or not self.last.annotated:
            return False
        return self.last.body is self.desired.body or last_applied.describes(self.last, self.desired.body)

    @cached_property
    def hook_changed(self) -> bool:
        """Whether the hook is known to have returned something else before."""
        if self.last and self.last.exact:
            return not self.recorded
        if self.guessed and self.guessed.desired.body != self.desired.body:
            # The digest has changed with the order, and so says nothing of the rest.
            return False
        return self.known is not None and self.known.desired != self.desired.digest

    @property
    def hook_unchanged(self) -> bool:
        """Whether the hook is known to have returned the same before."""
        if self.last and self.last.exact:
            return self.recorded
        return self.known is not None and self.known.desired == self.desired.digest

    @cached_property
    def changed_by_hook(self) -> set[Path]:
        """The differences that may come from a change in the hook's reply."""
        if not self.hook_changed:
            return set()
        if self.last and self.last.exact:
            return set(differing(self.last.body, self.desired.body, self.paths))
        return set(self.paths)

    @property
    def surely_differs(self) -> bool:
        """Whether some difference is real, whatever a dry run would say."""
        if self.hook_changed:
            return bool(self.changed_by_hook)
        # We have seen the child in sync with this very reply, and it has moved since.
        return self.known is not None and self.known.desired == self.desired.digest

    def left_blank(self, path: Path) -> bool:
        """Whether the hook returns "" or 0 here, and has not just withdrawn a value by doing so."""
        if not is_blank(lookup(self.desired.body, path)):
            return False
        if self.last and not self.last.is_shape:
            return not lookup(self.last.body, path)
        return path not in self.changed_by_hook

    def in_sync(self) -> InSync:
        """What to remember, once it is clear that none of the differences needs a write."""
        # Without the schema, so that recognising them again does not need it either.
        paths = (self.guessed or self).paths
        stored = [(path, lookup(self.live, path)) for path in paths]
        normalized = jsontext.digest((self.desired.digest, stored)) if stored else 0
        return InSync(self.obj.version, self.desired.digest, normalized)

    @property
    def known_in_sync(self) -> bool:
        """Whether there are no differences, or only those that we already know to need no write."""
        if not self.paths:
            return True
        if self.known is None or self.known.desired != self.desired.digest:
            return False
        normalized = self.known.normalized
        if isinstance(normalized, CachedObject):
            after_our_write = compare(self.owner, normalized, self.desired, None)
            normalized = after_our_write.in_sync().normalized
        return normalized == self.in_sync().normalized

    def _opinions(self, body: Object) -> Object:
        # Left out of both sides, our owner reference is like another writer's item, and so always stays.
        body = self.owner.disowned(body)
        return special_cases.without_gathered_rules(self.desired.resource, body)

    def _last_opinions(self, wanted: Object) -> Object | None:
        if self.last is None:
            return None
        if self.last.body is self.desired.body:
            return wanted
        body = self._opinions(self.last.body)
        if self.last.is_shape:
            set_by_us = partial(managed_fields.set_by_us, self.live, self.owner.field_manager)
            body = last_applied.filled(body, wanted, set_by_us)
        resource = self.desired.resource
        if special_cases.gathers_rules(resource, body) and not special_cases.gathers_rules(resource, wanted):
            # What was gathered goes with the aggregation.
            body = {**body, "rules": True}
        return body


def compare(owner: Owner, obj: CachedObject, desired: Desired, known: InSync | None) -> Comparison:
    """Set a child beside its desired state. Raises SyncError if its last-applied annotation is unreadable."""
    live = obj.decode()
    last = last_applied.last_applied(live, owner.field_manager)
    if last and last.exact and jsontext.digest(last.body) == desired.digest:
        # The usual case, and one in which the merge need not look for dropped fields.
        last = last._replace(body=desired.body)
    return Comparison(owner, obj, desired, live, last, known)
