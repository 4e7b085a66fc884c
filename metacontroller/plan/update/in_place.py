"""Finds the update that makes a child match the hook's reply, for the methods InPlace and RollingInPlace.

The plain update is the result of the three-way merge. If the hook has changed its reply and none of the
server's own values can interfere, that update is sent without a dry run of it. Otherwise a dry run decides:

- If the server accepts the update, we remove the defaults that the change makes outdated, and check that the
  server does not silently ignore a part of the change. If it would store nothing new, the content is not
  written.
- If the server rejects the update as invalid, we first leave out the differences that are not real, and then
  look for live fields that conflict with the reply (`conflicts.py`).

A Pod's resources are changed first, by `resize.py`. A change that the server rejects as immutable, or keeps
ignoring, is passed to `immutable.py`.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from metacontroller.model import jsontext
from metacontroller.model.errors import ApiError
from metacontroller.model.jsontext import Object
from metacontroller.model.rules import ChildRule
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.questions import Answer, FindSchema, NeedsServer
from metacontroller.plan.core.writes import Write
from metacontroller.plan.fields import merge
from metacontroller.plan.fields.managed_fields import untouched_since_our_write
from metacontroller.plan.fields.paths import Path, differing, lookup, replaced, without
from metacontroller.plan.update import (
    admission,
    child_writes,
    conflicts,
    dry_run,
    fresh_copy,
    immutable,
    resize,
    special_cases,
)
from metacontroller.plan.update.child_writes import ChildAction
from metacontroller.plan.update.comparison import Comparison


def plan(child: Comparison, rule: ChildRule, refused: bool) -> NeedsServer[ChildAction]:
    """Plan the step for a child that appears to differ. `refused` says that the plain update was rejected."""
    child, fresh = yield from _without_admitted(child)
    if not child.paths:
        return (yield from child_writes.plan(child, rule))
    return (yield from resize.plan(child)) or (yield from _Search(child, rule, refused, fresh).run())


def _without_admitted(child: Comparison) -> NeedsServer[tuple[Comparison, Answer | None]]:
    """For a child whose record has no values, let a fresh copy show which differences admission has made.

    The second result is that fresh copy, if one was needed.
    """
    if (child.last and child.last.exact) or (child.known and not child.known.had_differences):
        return child, None
    desired = child.desired.body
    suspects = [
        path
        for path in child.paths
        if admission.is_rewritten(lookup(desired, path), lookup(child.live, path))
        and untouched_since_our_write(child.live, desired, child.owner.field_manager, path)
    ]
    fresh = (yield from fresh_copy.of(child)) if suspects else None
    if isinstance(fresh, dict):
        child = child.with_confirmed(set(suspects).difference(differing(fresh, child.live, suspects)))
    return child, fresh


class _Accepted(NamedTuple):
    """An update that a dry run has accepted."""

    write: Write
    merged: Object
    """The whole child as we intend it. An apply sends only a part of this."""
    stored: Object
    """The object that the server would store."""


class _Search:
    """The search for one child's update. It caches the server's answers, so that no dry run is repeated."""

    def __init__(self, child: Comparison, rule: ChildRule, refused: bool, fresh: Answer | None) -> None:
        self._child = child
        self._rule = rule
        self._refused = refused
        self._defaults = fresh_copy.candidates(child)
        self._answers: dict[int, Answer] = {}
        self._fresh = fresh
        self._outdated: tuple[Path, ...] | None = None

    def run(self) -> NeedsServer[ChildAction]:
        child = self._child
        plain = child_writes.update(child)
        if (yield from self._needs_no_dry_run()):
            return plain

        answer = yield from self._dry_run(plain)
        if not isinstance(answer, ApiError):
            return (yield from self._complete(_Accepted(plain, child.merged.body, answer)))
        if dry_run.lacks_dry_run(answer) and not self._refused:
            aliases = self._aliases()
            return self._without(child.merged.body, child.paths, aliases) if aliases else plain
        if answer.code != 422:
            return Problem.refusal(f"update {child.desired}", answer)
        return (yield from self._resolve_refusal(answer))

    def _needs_no_dry_run(self) -> NeedsServer[bool]:
        """Whether the hook's change can be sent unchecked, because no value of the server's can interfere."""
        # A recreation counts against the deletion limit, so we must know of it before anything is written.
        may_recreate = self._rule.update_strategy.on_immutable_change != "Fail"
        if may_recreate or self._refused or not self._child.hook_changed:
            return False
        child = self._child
        exact = child.last is not None and child.last.exact
        if self._defaults and (child.dropped or not exact):
            return False
        outdated = yield from self._outdated_defaults()
        return not outdated

    def _resolve_refusal(self, refusal: ApiError) -> NeedsServer[ChildAction]:
        """Handle an invalid update: find a narrower one, remove conflicting fields, or find it immutable."""
        child = self._child
        failure = Problem.refusal(f"update {child.desired}", refusal)
        fresh = yield from self._fresh_copy()
        real = child.paths
        if not isinstance(fresh, ApiError):
            # Consider only the real differences. What admission added at creation cannot always be removed
            # by an update, and does not need to be.
            real = yield from fresh_copy.reproducible(child, fresh, fresh_copy.differences(child, fresh))
        elif not dry_run.inconclusive(fresh) and not immutable.says_so(refusal):
            # The hook's own object is invalid. Prefer the refusal of the fresh copy, which explains that
            # without the fields that others have added to the live child.
            return Problem.refusal(f"update {child.desired}", fresh) if fresh.code == 422 else failure
        if not real:
            return (yield from child_writes.plan(child, self._rule))

        keep = frozenset(child.paths) - frozenset(real)
        narrower = child_writes.update(child, keep)
        merged = child.keeping(keep).body
        answer = yield from self._dry_run(narrower)
        if not isinstance(answer, ApiError):
            return (yield from self._complete(_Accepted(narrower, merged, answer)))

        if immutable.is_policy(child.desired.resource, answer):
            return Problem.refusal(f"update {child.desired}", answer)
        causes = answer.causes
        if not immutable.says_so(answer):
            removed, causes = yield from self._find_conflicts(merged, real, fresh)
            if removed is not None:
                write = self._without(merged, real, removed)
                stored = yield from self._dry_run(write)
                assert not isinstance(stored, ApiError), "the search has tried this very update"
                return (yield from self._complete(_Accepted(write, without(merged, removed), stored)))
        if headless := self._headless(real):
            # The server validates against the address that the Service has now, and so objects to the new
            # type. The real cause is that a headless Service's address cannot change.
            return (yield from immutable.plan(child, self._rule, paths=headless, causes=(), fresh=fresh))
        if not immutable.explains(child.desired.resource, causes):
            return Problem.refusal(f"update {child.desired}", answer)
        return (yield from immutable.plan(child, self._rule, paths=real, causes=causes, fresh=fresh))

    def _find_conflicts(
        self, merged: Object, paths: tuple[Path, ...], fresh: Answer
    ) -> NeedsServer[conflicts.Resolution]:
        child = self._child
        schema = yield from FindSchema(child.desired.resource).ask()
        removable = merge.unmentioned_paths(merged, child.desired.body, schema)
        if not isinstance(fresh, ApiError):
            # A value that a fresh copy has too is valid together with the reply, so it is not the conflict.
            removable = list(differing(merged, fresh, removable))

        def attempt(removed: Sequence[Path]) -> NeedsServer[Answer]:
            return self._dry_run(self._without(merged, paths, removed))

        return (yield from conflicts.resolve(merged, removable, schema, attempt))

    def _complete(self, update: _Accepted) -> NeedsServer[ChildAction]:
        """Finish a valid update: check that the server applies all of it, and that it changes something."""
        child = self._child
        changes = differing(update.stored, child.live, update.write.paths)
        if changes or child.hook_changed or child.dropped:
            update = yield from self._renew_defaults(update)
            if ignored := (yield from self._ignored(update)):
                explicit = yield from self._set_explicitly(update, ignored)
                if explicit is None:
                    fresh = yield from self._fresh_copy()
                    return (
                        yield from immutable.plan(child, self._rule, paths=ignored, causes=(), fresh=fresh)
                    )
                update = explicit
            changes = differing(update.stored, child.live, update.write.paths)
        if not changes:
            return (yield from child_writes.plan(child, self._rule))
        return replace(update.write, paths=changes)

    def _renew_defaults(self, update: _Accepted) -> NeedsServer[_Accepted]:
        """Remove the outdated defaults from an update, so that the server fills them in again."""
        outdated = yield from self._outdated_defaults()
        remaining = [
            path for path in outdated if lookup(update.stored, path) == lookup(self._child.live, path)
        ]
        if not remaining:
            return update
        write = self._without(update.merged, update.write.paths, remaining)
        stored = yield from self._dry_run(write)
        if isinstance(stored, ApiError):
            # The default is immutable, like a Pod's imagePullPolicy. Keep it, so that it does not block the
            # hook's change.
            return update
        return _Accepted(write, without(update.merged, remaining), stored)

    def _ignored(self, update: _Accepted) -> NeedsServer[tuple[Path, ...]]:
        """The hook's changes that the server would accept but not store, although a fresh copy has them."""
        child = self._child
        asked = set(child.dropped)
        if child.last and child.last.exact:
            asked |= child.changed_by_hook
        made = differing(update.stored, child.live, update.write.paths)
        suspects = [path for path in update.write.paths if path in asked and path not in made]
        suspects = [path for path in suspects if not self._may_stay(path)]
        if not suspects or not child.desired.resource.built_in:
            return ()
        fresh = yield from self._fresh_copy()
        if isinstance(fresh, ApiError):
            return self._headless(suspects)
        suspects = list(differing(fresh, child.live, suspects))
        varying = yield from fresh_copy.varying_among(child, fresh, suspects)
        return tuple(path for path in suspects if path not in varying)

    def _may_stay(self, path: Path) -> bool:
        """Whether a value is right although the hook no longer asks for it."""
        child = self._child
        if lookup(child.desired.body, path):
            return False
        if special_cases.is_allocation(child.desired.resource, path, lookup(child.live, path)):
            return True
        # Server-side apply keeps a field for as long as another manager applies it too.
        return not child.dynamic and child.set_by_others(path)

    def _set_explicitly(self, update: _Accepted, ignored: tuple[Path, ...]) -> NeedsServer[_Accepted | None]:
        """Set the ignored fields to a fresh copy's values, since omitting a field may mean "leave it as is".

        Returns None if the server does not store those values either.
        """
        fresh = yield from self._fresh_copy()
        if isinstance(fresh, ApiError):
            return None
        merged = update.merged
        for path in ignored:
            merged = replaced(merged, path, lookup(fresh, path))
        write = child_writes.replacement(self._child, merged, update.write.paths)
        stored = yield from self._dry_run(write)
        if isinstance(stored, ApiError) or differing(stored, fresh, ignored):
            return None
        return _Accepted(write, merged, stored)

    def _outdated_defaults(self) -> NeedsServer[tuple[Path, ...]]:
        if self._outdated is None:
            self._outdated = self._aliases()
            fresh = (yield from self._fresh_copy()) if self._defaults else None
            if isinstance(fresh, dict):
                others = [path for path in self._defaults if path not in self._outdated]
                self._outdated += yield from fresh_copy.outdated(self._child, others, fresh)
        return self._outdated

    def _aliases(self) -> tuple[Path, ...]:
        child = self._child
        if not child.desired.resource.built_in:
            return ()
        return special_cases.aliases(child.merged.dropped, child.desired.body)

    def _headless(self, paths: Sequence[Path]) -> tuple[Path, ...]:
        resource = self._child.desired.resource
        live = self._child.live
        return tuple(path for path in paths if special_cases.is_headless(resource, path, lookup(live, path)))

    def _without(self, merged: Object, paths: tuple[Path, ...], removed: Sequence[Path]) -> Write:
        return child_writes.replacement(self._child, without(merged, removed), (*paths, *removed))

    def _fresh_copy(self) -> NeedsServer[Answer]:
        if self._fresh is None:
            self._fresh = yield from fresh_copy.of(self._child)
        return self._fresh

    def _dry_run(self, write: Write) -> NeedsServer[Answer]:
        request = jsontext.digest((write.verb, write.body))
        if request not in self._answers:
            self._answers[request] = yield from dry_run.of(write).ask()
        return self._answers[request]
