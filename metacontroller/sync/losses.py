"""Tells which created children replace one that someone else deleted, for the Replaced Event."""

from metacontroller.plan.core.deletion import CheckedDeletion
from metacontroller.plan.core.desired import Identity
from metacontroller.plan.core.outcome import Outcome, State
from metacontroller.plan.core.pending import is_synced


class Losses:
    """The children of one parent that have gone lately, and those that we have set out to delete."""

    def __init__(self) -> None:
        self._gone: dict[Identity, str] = {}
        """The UID of each child that has gone."""
        self._deleted_by_us: set[str] = set()
        self._expiring: set[Identity] = set()
        """The children that were already gone when the last complete sync ended."""

    def __bool__(self) -> bool:
        return bool(self._gone or self._deleted_by_us)

    def note_gone(self, identity: Identity, uid: str) -> None:
        """Record that a child has disappeared, whoever deleted it."""
        self._gone[identity] = uid
        self._expiring.discard(identity)

    def replaced_in(self, outcome: Outcome) -> list[str]:
        """Record a sync, and name the children that it created in place of ones that someone else deleted."""
        self._deleted_by_us.update(deleted_in(outcome))
        for identity, uid in list(self._gone.items()):
            if uid in self._deleted_by_us:
                self._deleted_by_us.remove(uid)
                del self._gone[identity]
        replaced = []
        for result in outcome.results:
            write, stored = result.write, result.stored
            if write and stored and write.action == "create":
                identity = write.resource.group_kind, write.key
                # If the child that has gone is the one that was just created, the next sync replaces it.
                if self._gone.get(identity) not in (None, stored.uid):
                    del self._gone[identity]
                    replaced.append(write.target)
        if is_synced(outcome.pending):
            # A whole sync has seen that these are missing, and has not wanted them.
            self._gone = {
                identity: uid for identity, uid in self._gone.items() if identity not in self._expiring
            }
            self._expiring = set(self._gone)
        return replaced


def deleted_in(outcome: Outcome) -> list[str]:
    """The UIDs of the children that a sync has tried to delete. A failed request may have taken effect."""
    return [
        result.step.deletion.obj.uid
        for result in outcome.results
        if isinstance(result.step, CheckedDeletion) and result.state in (State.DONE, State.FAILED)
    ]
