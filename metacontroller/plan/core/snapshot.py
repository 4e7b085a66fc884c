"""What one sync has observed: the input of every plan."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from metacontroller.model.objects import SECRETS, CachedObject
from metacontroller.plan.core.baseline import UNKNOWN, Baseline
from metacontroller.plan.core.child_cache import EMPTY_CACHE, NO_DECISIONS, ChildCache, Decisions
from metacontroller.plan.core.claims import Candidate, Ownership
from metacontroller.plan.core.controller import ResolvedController
from metacontroller.plan.core.owner import Owner
from metacontroller.plan.core.revisions import History
from metacontroller.protocol.requests import Groups

_NO_OBJECTS: Groups = {}


class Phase(Enum):
    """Where a parent is in its life, which decides what a sync does."""

    SYNCING = auto()
    """The sync hook is called."""
    FINALIZING = auto()
    """The parent is being deleted or is no longer selected, and the finalize hook is called."""
    CLEANING_UP = auto()
    """The parent is being deleted or is no longer selected, and only outside children or patches are left."""
    RENAMING = auto()
    """The parent has finalizers or patches under one of the controller's former names."""
    PAUSED = auto()
    """The parent's annotation asks us to leave it alone."""
    IDLE = auto()
    """There is no hook to call for the parent."""

    @cached_property
    def hook(self) -> str | None:
        """The name of the hook that is called in this phase."""
        return {Phase.SYNCING: "sync", Phase.FINALIZING: "finalize"}.get(self)


class Snapshot(NamedTuple):
    """A parent and the objects around it, at one moment."""

    controller: ResolvedController
    owner: Owner
    phase: Phase
    now: float
    """In seconds since 1970."""
    selector_error: str | None = None
    """Why the parent's children cannot be selected, if they cannot."""
    children: Groups = _NO_OBJECTS
    candidates: Sequence[Candidate] = ()
    """The objects that must first be adopted, released or relinked."""
    bystanders: Sequence[Candidate] = ()
    """The ownerless objects that the parent's selector matches. Each is adopted once the hook returns it."""
    abandoned: Groups = _NO_OBJECTS
    """The parent's children of kinds that were removed from the controller's rules."""
    patched: Groups = _NO_OBJECTS
    """The cached objects on which the server lists this parent's field manager."""
    baseline: Baseline = UNKNOWN
    approval: str = ""
    """The controller's approve-deletions annotation."""
    hidden: frozenset[str] = frozenset()
    """The UIDs of the children to hide from the hook: `Decisions.hidden` while finalizing, otherwise none."""
    related: Groups = _NO_OBJECTS
    cache: ChildCache = EMPTY_CACHE
    decisions: Decisions = NO_DECISIONS
    revisions: Sequence[CachedObject] = ()
    """The ControllerRevisions that the parent owns, or is about to adopt."""
    history: History | None = None
    """The decoded `revisions`. None if the controller has no rolling updates."""
    orphaning: bool = False
    """Whether the parent was deleted with --cascade=orphan."""
    orphan_marker: CachedObject | None = None
    namesake: str | None = None
    """The kind of another controller with the same name, if any. The two share the outside finalizer."""

    @property
    def parent(self) -> CachedObject:
        """The parent as it is sent to the hook."""
        return self.owner.parent

    def with_claimed(self, stored: Mapping[str, CachedObject]) -> "Snapshot":
        """The snapshot after its candidates were adopted or released. `stored` has the results by UID."""
        children = {resource: list(objects) for resource, objects in self.children.items()}
        for candidate in self.candidates:
            if candidate.ownership is not Ownership.MISMATCHED:
                children[candidate.resource].append(stored[candidate.obj.uid])
        revisions = [stored.get(revision.uid, revision) for revision in self.revisions]
        return self._replace(children=children, candidates=(), revisions=revisions)

    def shown_children(self) -> Groups:
        """The objects that the hook is sent as the parent's children."""
        rules = self.controller.resources.children
        shown = dict(self.children)
        for resource, objects in self.children.items():
            if objects and not resource.namespaced and self.owner.only_creates(rules[resource], ""):
                shown[resource] = ()
            elif resource.group_kind == SECRETS.group_kind and self.decisions.replaced_secrets:
                present = {obj.key for obj in objects}
                shown[resource] = [
                    *objects,
                    *(obj for obj in self.decisions.replaced_secrets if obj.key not in present),
                ]
        # A finalize hook may wait until it is sent no children. We never delete a bystander, so the hook
        # would wait forever if it were sent one.
        visible = () if self.phase is Phase.FINALIZING else self.bystanders
        for resource, bystanders in groupby(visible, key=lambda bystander: bystander.resource):
            shown[resource] = [*shown[resource], *(bystander.obj for bystander in bystanders)]
        return shown
