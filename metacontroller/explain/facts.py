"""What `explain` has read about one object. Everything that it says is made from this."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource, dig
from metacontroller.model.reports import Details, Reason, details_of
from metacontroller.model.rules import ChildRule
from metacontroller.model.status import condition_of, status_of
from metacontroller.plan.core.claims import Ownership
from metacontroller.plan.core.controller import ResolvedController
from metacontroller.plan.core.inventory import PatchedObject
from metacontroller.plan.core.readiness import Readiness, readiness_of
from metacontroller.plan.core.snapshot import Phase, Snapshot
from metacontroller.preview.stored import ControllerObject


class TypedObject(NamedTuple):
    """An object, with its type."""

    resource: Resource
    obj: CachedObject

    def __str__(self) -> str:
        return self.resource.describe(self.obj.key)

    @property
    def arguments(self) -> str:
        """The object as kubectl and `explain` take it."""
        place = f" -n {self.obj.namespace}" if self.obj.namespace else ""
        return f"{self.resource}/{self.obj.name}{place}"

    @property
    def readiness(self) -> Readiness:
        """As the daemon judges it, unless the hook gives its own verdict, which is not stored."""
        return readiness_of(self.resource, self.obj)

    @property
    def status(self) -> Object:
        """Its status; empty if it has none."""
        return status_of(self.obj.decode())


class Child(NamedTuple):
    """An object that a parent has, or is about to adopt or release."""

    found: TypedObject
    rule: ChildRule
    ownership: Ownership
    pods: Sequence[TypedObject] = ()
    """The Pods that are not ready, of a workload that is not."""


class Patched(NamedTuple):
    """An object that a parent records as patched."""

    target: PatchedObject
    state: Literal["in place", "not in place", "gone", "not read"]
    fields: Sequence[str] = ()
    """The paths that the patch holds."""


class ControllerMatch(NamedTuple):
    """How one controller stands to an object of its parents' kind."""

    stored: ControllerObject
    controller: ResolvedController | None = None
    """None if the controller is invalid."""
    fault: str | None = None
    """Why the controller cannot run, as far as we see for ourselves."""
    snapshot: Snapshot | None = None
    """What a sync of the object would observe. None unless the object is a parent of this controller."""
    children: Sequence[Child] = ()
    """The snapshot's children, with the objects that the parent may adopt or release."""
    patches: Sequence[Patched] = ()

    @property
    def phase(self) -> Phase:
        """What a sync of the object would do."""
        return self.snapshot.phase if self.snapshot else Phase.IDLE

    @property
    def selector_error(self) -> str | None:
        """Why the parent's children cannot be selected, if they cannot."""
        return self.snapshot.selector_error if self.snapshot else None

    @property
    def controller_object(self) -> TypedObject:
        """The controller object."""
        return TypedObject(*self.stored)


class Facts(NamedTuple):
    """An object and what concerns it."""

    subject: TypedObject
    now: float
    """In seconds since 1970."""
    matches: Sequence[ControllerMatch] | None = ()
    """One for each controller of its kind. None if controllers may not be read."""
    events: Sequence[Object] = ()
    """The oldest first."""
    owners: Sequence[TypedObject] = ()
    """What controls it, what controls that, and so on, up to the first that is a parent."""
    lost_owner: str | None = None
    """The next in that chain, if it no longer exists."""
    above: "Facts | None" = None
    """The facts of the last of `owners`, if that is a parent or is no longer selected as one."""
    controllers: Sequence[ControllerObject] = ()
    """All those in the cluster."""

    @property
    def managing(self) -> list[ControllerMatch]:
        """The controllers of which the object is a parent."""
        return [each for each in self.matches or () if each.snapshot]

    def synced(self, match: ControllerMatch) -> Object:
        """The parent's Synced condition. It is empty if there is none, or if this controller writes none."""
        is_written = match.controller is not None and match.controller.type.synced_condition
        return (condition_of(self.subject.status, "Synced") if is_written else None) or {}

    def details(self, match: ControllerMatch, *reasons: Reason) -> list[Details]:
        """The details of one controller's Events with these reasons, the oldest first."""
        found = (details_of(each) for each in self.events if each.get("reason") in reasons)
        return [each for each in found if each.controller == str(match.stored)]


def time_of(event: Object) -> str:
    """When an Event last happened, whichever API recorded it."""
    last = dig(event, "series", "lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime")
    return str(last or event["metadata"].get("creationTimestamp", ""))
