"""What one sync did and found. Logs, Events, status and the preview are all made from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from metacontroller.kube.events import publishable
from metacontroller.model import secrets
from metacontroller.model.errors import Error
from metacontroller.model.objects import SECRETS, CachedObject, Resource
from metacontroller.plan.ownership.deletion import Deletion
from metacontroller.plan.writes import Problem, Write
from metacontroller.protocol.replies import HookEvent


@dataclass(slots=True)
class Report:
    writes: list[Write] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    held: Sequence[Deletion] = ()
    hook_events: Sequence[HookEvent] | None = None
    error: Error | None = None
    """What ended the sync early."""
    stale: str | None = None
    """What changed under the sync, which must therefore be repeated."""
    resync_after: float | None = None
    waiting: bool = False
    """Something is under way that no watch will tell us about."""
    unfinished: bool = False
    """A child is not yet as the hook wants it, though nothing has failed."""
    paused: bool = False
    only_own_change: bool = False
    """The parent changed during the sync only by our saying that the sync failed."""
    _sources: list[Any] = field(default_factory=list)
    _hidden: secrets.Scrubber | None = None

    @property
    def failures(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.failing]

    def guard(self, resource: Resource, entries: Iterable[CachedObject]) -> None:
        """Remember any Secrets among these, so that their values can be kept out of what is said."""
        if resource.kind == SECRETS.kind:
            self._sources.extend(entries)

    def guard_values(self, returned: Any = None, values: Iterable[str] = ()) -> None:
        self._sources.append(returned)
        if values:
            self._scrubber().add(values)

    def scrub(self, text: str) -> str:
        scrubber = self._scrubber()
        decoded = (each.decode() if isinstance(each, CachedObject) else each for each in self._sources)
        scrubber.add(value for each in decoded for value in secrets.values_in(each))
        self._sources.clear()
        return scrubber.scrub(text)

    def _scrubber(self) -> secrets.Scrubber:
        self._hidden = self._hidden or secrets.Scrubber()
        return self._hidden

    def message(self, text: str) -> str:
        """Fit for an Event or a status."""
        return publishable(self.scrub(text))
