"""Which writes must wait for which. Those to different objects of one kind need not."""

from collections.abc import Sequence
from itertools import groupby, zip_longest

from metacontroller.model.objects import Resource
from metacontroller.plan.apply.children import ChildPlan
from metacontroller.plan.ownership.deletion import CheckedDeletion
from metacontroller.plan.stages import Stage, Stops
from metacontroller.plan.writes import Write

_NEEDED_BY_OTHERS = ("Namespace", "CustomResourceDefinition", "ServiceAccount")


def deletion_stages(deletions: Sequence[CheckedDeletion]) -> list[Stage]:
    """The stages for these deletions, one kind after another as they come."""
    by_kind = groupby(deletions, key=lambda each: each.deletion.resource)
    return [Stage(list(steps), Stops.NOTHING, at_once=True) for _, steps in by_kind]


def write_stages(plans: Sequence[ChildPlan]) -> list[Stage]:
    """The stages for the children's other writes: first the kinds that others need, then by API group."""
    writing = sorted((plan for plan in plans if plan.writes), key=lambda plan: _rank(plan.desired.resource))
    stages = []
    for _, of_kind in groupby(writing, key=lambda plan: plan.desired.resource):
        stages += side_by_side([plan.writes for plan in of_kind], may_retry=True)
    return stages


def side_by_side(by_object: Sequence[Sequence[Write]], *, may_retry: bool = False) -> list[Stage]:
    """The stages that keep each object's writes in order: every first write, then every second, and so on."""
    rounds = ([write for write in writes if write] for writes in zip_longest(*by_object))
    return [Stage(writes, Stops.NOTHING, may_retry=may_retry, at_once=True) for writes in rounds]


def _rank(resource: Resource) -> tuple[bool, str, str, str]:
    return resource.kind not in _NEEDED_BY_OTHERS, resource.group, resource.api_version, resource.kind
