"""Finds a parent's children and related objects, and builds the hook's request. It never writes.

The daemon, `plan`, `explain` and `test` all go through this code. They differ only in their `ObjectSource`:
the daemon and `plan` read from caches, `explain` asks the API server, and `test` has a listing of the whole
cluster.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from msgspec.structs import replace

from metacontroller.model.errors import SyncError
from metacontroller.model.objects import CachedObject, Key, Resource
from metacontroller.model.reports import Reason
from metacontroller.model.rules import ChildRule
from metacontroller.model.webhooks import Version
from metacontroller.plan import abandoned, lifecycle
from metacontroller.plan.core import claims, overlap
from metacontroller.plan.core.controller import ResolvedController
from metacontroller.plan.core.overlap import ControllerSelection
from metacontroller.plan.core.owner import ChildSelector, Owner
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.snapshot import Phase, Snapshot
from metacontroller.plan.related import Query
from metacontroller.protocol import requests
from metacontroller.protocol.requests import Groups
from metacontroller.runtime import redaction


class RelatedSource(Protocol):
    """Offers related objects."""

    async def related(self, query: Query) -> Iterable[CachedObject]:
        """Exactly the objects that a customize rule selects, with their bodies."""


class ObjectSource(RelatedSource, Protocol):
    """Offers the objects around one parent. It may offer too many, since the caller decides which count."""

    async def possible_children(
        self, owner: Owner, resource: Resource, rule: ChildRule
    ) -> Iterable[CachedObject]:
        """The objects of a declared kind that are linked to the parent, or are orphans that it selects."""

    async def possibly_abandoned(self, owner: Owner, resource: Resource) -> Iterable[CachedObject]:
        """The objects of a former kind that are linked to the parent. They need no bodies."""

    async def with_bodies(self, resource: Resource, objects: list[CachedObject]) -> list[CachedObject]:
        """Return these objects at the same versions, each with its body."""

    def namespace_labels(self, name: str) -> Mapping[str, str] | None:
        """The labels of a namespace; None if there is no such namespace."""


def owner_of(
    source: ObjectSource,
    controller: ResolvedController,
    resource: Resource,
    parent: CachedObject,
    selector: ChildSelector,
) -> Owner:
    """Build a parent's `Owner`, which has what is needed to recognize its children and to write them."""
    return Owner(
        resource=resource,
        parent=parent,
        child_selector=selector,
        outside_finalizer=controller.type.outside_finalizer,
        namespace_labels=source.namespace_labels,
        server_side=controller.server_side,
        field_manager=controller.field_manager,
    )


async def inspect(
    source: ObjectSource,
    controller: ResolvedController,
    resource: Resource,
    parent: CachedObject,
    composites: Mapping[str, ControllerSelection],
    now: float,
) -> Snapshot:
    """Take a snapshot for a CLI command, which has no parent state and needs children in any phase."""
    controller = controller.for_parent(parent)
    phase = lifecycle.phase_of(controller, resource, parent, orphaning=False)
    try:
        owner = owner_of(source, controller, resource, parent, controller.type.child_selector(parent))
    except SyncError as error:
        return Snapshot(
            controller=controller,
            owner=owner_of(source, controller, resource, parent, ChildSelector()),
            phase=phase,
            now=now,
            selector_error=str(error),
        )
    return await with_children(source, Snapshot(controller, owner, phase, now), composites)


async def with_children(
    source: ObjectSource, snapshot: Snapshot, composites: Mapping[str, ControllerSelection]
) -> Snapshot:
    """Add the parent's children to a snapshot, with the candidates for adoption or release.

    `composites` has the CompositeControllers that may share the parent.
    """
    controller = snapshot.controller
    owner = _with_other_controllers(controller, snapshot.owner, composites)
    children = {}
    candidates = []
    for resource, rule in controller.resources.children.items():
        offered = await source.possible_children(owner, resource, rule)
        ours, unclaimed = claims.sort_out(owner, resource, rule, offered, snapshot.hidden)
        redaction.learn_objects(resource, ours)
        children[resource] = await source.with_bodies(resource, ours)
        if unclaimed:
            whole = await source.with_bodies(resource, [candidate.obj for candidate in unclaimed])
            redaction.learn_objects(resource, whole)
            candidates += [
                candidate._replace(obj=obj) for candidate, obj in zip(unclaimed, whole, strict=True)
            ]
    # Check for other controllers again after reading the children, so that a controller which has just
    # created one of them is known.
    owner = _with_other_controllers(controller, snapshot.owner, composites)
    left = await read_abandoned(source, owner, controller.former) if controller.former else {}
    candidates, bystanders = claims.split_bystanders(owner, candidates)
    return snapshot._replace(
        owner=owner, children=children, candidates=candidates, bystanders=bystanders, abandoned=left
    )


async def read_abandoned(source: ObjectSource, owner: Owner, former: Iterable[Resource]) -> Groups:
    """The parent's children of the kinds that have left the controller's rules."""
    by_resource = {}
    for resource in former:
        if objects := abandoned.among(owner, resource, await source.possibly_abandoned(owner, resource)):
            by_resource[resource] = objects
    return by_resource


async def read_related(
    source: RelatedSource, parent: CachedObject, queries: Sequence[Query], version: Version
) -> tuple[Groups, list[Problem]]:
    """Read the related objects for a hook of this version, with a Warning if some cannot be sent to it."""
    selected: dict[Resource, dict[Key, CachedObject]] = {}
    for query in queries:
        objects = await source.related(query)
        selected.setdefault(query.resource, {}).update((obj.key, obj) for obj in objects)
    visible = {}
    warnings = []
    for resource, group in selected.items():
        visible[resource] = requests.visible(version, parent, group.values())
        redaction.learn_objects(resource, visible[resource])
        if len(visible[resource]) < len(group):
            message = (
                f"related {resource} outside the parent's namespace are not sent to a v1 hook;"
                " set version: v2 on the sync and finalize hooks to get them"
            )
            warnings.append(Problem(Reason.RELATED_DROPPED, message, failing=False))
    return visible, warnings


def hook_request(snapshot: Snapshot, version: Version, controller: bytes, parent: CachedObject) -> bytes:
    """The request to the sync or finalize hook. In a rollout, `parent` may be an older revision."""
    words = snapshot.controller.type.WORDS
    finalizing = snapshot.phase is Phase.FINALIZING
    return requests.sync_request(
        words, version, controller, parent, snapshot.shown_children(), snapshot.related, finalizing
    )


def _with_other_controllers(
    controller: ResolvedController, owner: Owner, composites: Mapping[str, ControllerSelection]
) -> Owner:
    others = overlap.others_selecting(composites.values(), controller.type.name, owner.resource, owner.parent)
    # A controller is no rival of its own: not when it finalizes a parent under a former name, and not when a
    # rename is previewed while the old object still exists.
    others = [other for other in others if other.controller not in controller.type.all_names]
    if not others or not controller.selects(owner.resource, owner.parent):
        return owner
    return replace(owner, other_controllers=others)
