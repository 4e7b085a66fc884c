"""What we store about controllers: their status, and ControllerRevisions."""

from datetime import UTC, datetime
from typing import Any

from pydantic import Field

from metacontroller.model.jsontext import Object
from metacontroller.model.schema import Model

MOST_FAILING_PARENTS = 10
HEARTBEAT_SECONDS = 60
STALE_SECONDS = 3 * HEARTBEAT_SECONDS


class Condition(Model):
    """One aspect of how the controller is doing."""

    type: str
    """Ready, DeletionsHeld or AdoptionIdle."""
    status: str
    """True or False; Unknown once the daemon has stopped."""
    reason: str | None = None
    """For Ready: Running, Suspended or Stopped, or the kind of fault, such as InvalidSpec."""
    message: str | None = None
    """The cause and the remedy."""
    last_transition_time: str | None = Field(default=None, json_schema_extra={"format": "date-time"})
    """When the status last changed."""
    observed_generation: int | None = None
    """The generation of the spec that the condition is about."""


class FailingParent(Model):
    """A parent whose last sync failed."""

    namespace: str = ""
    """The parent's namespace, if it has one."""
    name: str = ""
    """The parent's name."""
    error: str = ""
    """Why its last sync failed."""


class Deletions(Model):
    """What deletionLimit must remember across restarts."""

    recent: int = 0
    """How many deletions count against the limit."""
    latest: int = 0
    """When the last of them was let through, in seconds since 1970."""
    approval: str = ""
    """The last value of the approve-deletions annotation that was acted on."""
    pending: list[str] = []
    """The UIDs of children that are counted but not deleted yet, so that a restart counts none twice."""
    approved: list[str] = []
    """The UIDs of children whose deletion is approved but not made yet."""


class CanaryStatus(Model):
    """How the parents on the canary are doing."""

    parents: int = 0
    """How many parents are on the canary."""
    failing: int = 0
    """How many of them failed their last sync."""


class ControllerStatus(Model):
    """How the controller is doing."""

    observed_generation: int | None = None
    """The generation of the spec that this status is about."""
    conditions: list[Condition] = []
    """Whether the controller runs, holds deletions, and has anything left to adopt."""
    last_seen: str | None = Field(default=None, json_schema_extra={"format": "date-time"})
    """Refreshed about once a minute while a daemon looks after the controller."""
    parents: int | None = None
    """How many parents it manages."""
    failing: int | None = None
    """How many parents failed their last sync."""
    waiting: int | None = None
    """How many parents have a child that waits for another, or a hook that answers skipChildren."""
    paused: int | None = None
    """How many parents are paused by their annotation."""
    looping: int | None = None
    """How many parents are slowed down because their syncs go round in circles."""
    finalizing: int | None = None
    """How many parents are being deleted or are no longer selected, and still have our finalizer."""
    oldest_finalizing: str | None = None
    """The one of them that has been finalizing for longest."""
    canary: CanaryStatus | None = None
    """How the parents on the canary are doing."""
    last_error: str | None = None
    """The most recent error of a parent that is still failing."""
    failing_parents: list[FailingParent] = []
    """The first 10 failing parents."""
    deletions: Deletions | None = None
    """What deletionLimit must remember across restarts."""


class Claims(Model):
    """The children of one kind that belong to a revision."""

    api_group: str
    """The children's API group."""
    kind: str
    """The children's kind."""
    names: list[str]
    """The children's names; namespace/name under a cluster-scoped parent."""


class ControllerRevision(Model):
    """One version of a parent during a rolling update, and the children that are still on it."""

    parent_patch: dict[str, Any]
    """The parent's fields that revisionHistory.fieldPaths names."""
    children: list[Claims] = []
    """The children that belong to this revision."""


def seconds_since(timestamp: Any, unix_time: float) -> float | None:
    """The age of a timestamp in any object, or None if it is not one."""
    try:
        return unix_time - datetime.fromisoformat(timestamp).timestamp()
    except (TypeError, ValueError):
        return None


def is_stale(status: Object, unix_time: float) -> bool:
    """Whether a controller's status is too old to be believed, because no daemon refreshes it.

    One without lastSeen is not: older daemons write none, and older CRDs drop it.
    """
    age = seconds_since(status.get("lastSeen"), unix_time)
    return age is not None and age > STALE_SECONDS


def is_recent_heartbeat(last_seen: Any, unix_time: float) -> bool:
    """Whether a value of lastSeen can stand for now. One in the future would hide a daemon's death."""
    age = seconds_since(last_seen, unix_time)
    return age is not None and 0 <= age < HEARTBEAT_SECONDS


def differ_only_in_heartbeat(old: Object, new: Object) -> bool:
    """Whether nothing but a refreshed lastSeen lies between two versions of a controller object."""

    def without_heartbeat(obj: Object) -> Object:
        metadata = obj["metadata"] | {"resourceVersion": None, "managedFields": None}
        return obj | {"metadata": metadata, "status": (obj.get("status") or {}) | {"lastSeen": None}}

    return without_heartbeat(old) == without_heartbeat(new)


def conditions_of(status: Any) -> list[Object]:
    """The conditions in any object's status, which may hold anything."""
    found = status.get("conditions") if isinstance(status, dict) else None
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def condition_of(status: Any, type_: str) -> Object | None:
    """The condition of this type in any object's status, if there is one."""
    return next((each for each in conditions_of(status) if each.get("type") == type_), None)


def with_condition(status: Object, condition: Object) -> Object:
    """The status with this condition in place of any of its type."""
    present = conditions_of(status)
    conditions = [condition if each.get("type") == condition["type"] else each for each in present]
    if condition not in conditions:
        conditions.append(condition)
    return {**status, "conditions": conditions}


def stamped(condition: Object, stored_status: Any, now: str) -> Object:
    """The condition with a transition time, which moves only when its status does."""
    stored = condition_of(stored_status, condition["type"]) or {}
    if stored.get("status") != condition["status"]:
        return {**condition, "lastTransitionTime": now}
    # A schema that prunes the time must not make every sync look like a transition.
    if "lastTransitionTime" not in stored:
        return dict(condition)
    return {**condition, "lastTransitionTime": stored["lastTransitionTime"]}


def format_time(unix_time: float, precision: str = "seconds") -> str:
    """A moment, as Kubernetes objects write it."""
    return datetime.fromtimestamp(unix_time, UTC).isoformat(timespec=precision).replace("+00:00", "Z")
