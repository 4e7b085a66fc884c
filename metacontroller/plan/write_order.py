"""Which writes must wait for which. Those to different objects of one kind need not."""

from collections.abc import Sequence
from itertools import groupby, zip_longest

from metacontroller.plan.ownership.deletion import CheckedDeletion
from metacontroller.plan.stages import Stage, Stops
from metacontroller.plan.writes import Write

_NEEDED_BY_OTHERS = ("Namespace", "CustomResourceDefinition", "ServiceAccount")


def deletion_stages(deletions: Sequence[CheckedDeletion], on_failure: Stops = Stops.NOTHING) -> list[Stage]:
    """The stages for these deletions, one kind after another as they come."""
    by_kind = groupby(deletions, key=lambda each: each.deletion.resource)
    return [Stage(list(steps), on_failure, at_once=True) for _, steps in by_kind]


def write_stages(writes: Sequence[Write], *, may_retry: bool) -> list[Stage]:
    """The stages for writes to different objects: first the kinds that others need, then by API group."""
    by_kind = groupby(sorted(writes, key=_rank), key=_rank)
    return [Stage(list(steps), Stops.NOTHING, may_retry=may_retry, at_once=True) for _, steps in by_kind]


def side_by_side(by_object: Sequence[Sequence[Write]]) -> list[Stage]:
    """The stages that keep each object's writes in order: every first write, then every second, and so on."""
    rounds = ([write for write in writes if write] for writes in zip_longest(*by_object))
    return [Stage(writes, Stops.NOTHING, at_once=True) for writes in rounds]


def _rank(write: Write) -> tuple[bool, str, str, str]:
    resource = write.resource
    return resource.kind not in _NEEDED_BY_OTHERS, resource.group, resource.api_version, resource.kind
