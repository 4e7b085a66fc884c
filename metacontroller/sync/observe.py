"""Takes the snapshot of a parent and its children from the caches. It never writes."""

from collections.abc import Sequence
from dataclasses import replace

from metacontroller.kube.client import Client
from metacontroller.kube.informer import Informer
from metacontroller.model.errors import ApiError, SyncError
from metacontroller.model.objects import REVISIONS, CachedObject, Resource
from metacontroller.model.selectors import Selector
from metacontroller.plan import lifecycle
from metacontroller.plan.ownership import abandoned, claims, outside, overlap
from metacontroller.plan.ownership.claims import Candidate
from metacontroller.plan.ownership.owner import ChildSelector, Owner, controller_of, tracked_parent
from metacontroller.plan.related import Query
from metacontroller.plan.rollout import revisions
from metacontroller.plan.rollout.revisions import History
from metacontroller.plan.snapshot import Phase, Snapshot
from metacontroller.plan.spec import ParentRef
from metacontroller.plan.types import CONTROLLER_RESOURCES
from metacontroller.protocol.requests import Groups
from metacontroller.runtime import logs, redaction
from metacontroller.sync import index
from metacontroller.sync.environment import Environment
from metacontroller.sync.memo import Memo
from metacontroller.sync.reader import Reader

_NO_SELECTOR = ChildSelector()


async def observe(env: Environment, reader: Reader, parent: CachedObject, memo: Memo) -> Snapshot:
    """The parent, its phase, and as much of what is around it as that phase needs."""
    spec = env.spec
    resource = reader.ref.resource
    redaction.learn_objects(resource, [parent])
    marker = None
    orphaning = False
    if outside.needs_cleanup(spec, parent):
        marker = await _orphan_marker(env, parent)
        orphaning = memo.orphaning or outside.is_orphaning(parent, marker)
    phase = lifecycle.phase_of(spec, resource, parent, orphaning)

    selector = _NO_SELECTOR
    selector_error = None
    needs_children = phase not in (Phase.PAUSED, Phase.IDLE)
    try:
        if needs_children:
            selector = _child_selector(env, reader.ref, parent, memo)
    except SyncError as error:
        # A selector that is no longer valid must not keep the parent from going.
        if phase is not Phase.CLEANING_UP:
            selector_error = str(error)
    owner = Owner(
        resource,
        parent,
        selector,
        spec.type.outside_finalizer,
        reader.namespace_labels,
        spec.server_side,
        spec.field_manager,
    )
    now = env.clock.unix_time()
    if not needs_children:
        return Snapshot(spec, owner, phase, now)

    hidden = memo.learnt.hidden if phase is Phase.FINALIZING else frozenset()
    children, candidates = await _children(env, reader, _with_other_controllers(env, owner), hidden)
    # Again after the children, so that whichever controller made one of them is known by now.
    owner = _with_other_controllers(env, owner)
    if owner.other_controllers:
        reader.warnings.append(overlap.conflict(spec.type.name, owner.other_controllers))
    if selector_error:
        return Snapshot(spec, owner, phase, now, selector_error, candidates=claims.unprotected(candidates))
    candidates, bystanders = claims.split_bystanders(owner, candidates)
    stored_revisions: Sequence[CachedObject] = ()
    if phase.hook and env.caches.revisions and lifecycle.manages_children(spec, parent):
        stored_revisions = await _revisions(env, reader, owner, env.caches.revisions, memo.history)
    namesake = None
    if phase is Phase.CLEANING_UP and outside.needs_cleanup(spec, parent):
        namesake = await find_namesake(env.cluster.api, spec.type.SPEC.RESOURCE, spec.type.name, resource)
    return Snapshot(
        spec,
        owner,
        phase,
        now,
        children=children,
        candidates=candidates,
        bystanders=bystanders,
        abandoned=_abandoned(env, owner),
        baseline=env.baselines.of(reader.ref),
        approval=env.baselines.approval,
        hidden=hidden,
        learnt=memo.learnt,
        revisions=stored_revisions,
        orphaning=orphaning,
        orphan_marker=marker,
        namesake=namesake,
    )


def with_history(seen: Snapshot, memo: Memo) -> Snapshot:
    """The snapshot with its revisions read, if the controller makes rolling updates."""
    field_paths = seen.spec.type.revision_paths
    if not field_paths or not lifecycle.manages_children(seen.spec, seen.parent):
        return seen
    if memo.history is None or not memo.history.describes(seen.owner, seen.revisions):
        memo.history = History.of(seen.owner, seen.revisions, field_paths)
    return seen._replace(history=memo.history)


async def find_namesake(api: Client, own: Resource, name: str, parents: Resource) -> str | None:
    """The kind of another controller of this name that shares our outside finalizer on such parents."""
    for resource in CONTROLLER_RESOURCES:
        found = await api.read(resource, ("", name)) if resource != own else None
        if found and outside.shares_finalizer(resource, found, parents):
            return resource.kind
    return None


def _with_other_controllers(env: Environment, owner: Owner) -> Owner:
    own = env.spec.type.name
    others = overlap.others_selecting(env.composites.values(), own, owner.resource, owner.parent)
    if not others or not env.spec.selects(owner.resource, owner.parent):
        return owner
    return replace(owner, other_controllers=others)


def _child_selector(env: Environment, ref: ParentRef, parent: CachedObject, memo: Memo) -> ChildSelector:
    known_version, known = memo.child_selector or (None, None)
    if known is not None and known_version == parent.content_version:
        return known
    selector = env.spec.type.child_selector(parent)
    if known is not None and selector == known:
        # The index holds this one, and a copy for each parent would add up.
        selector = known
    else:
        orphans = (
            [Query(ref.resource, parent.namespace, labels=selector.selector)] if selector.selector else []
        )
        env.caches.dependencies.orphans.replace(ref, orphans)
    memo.child_selector = parent.content_version, selector
    return selector


async def _children(
    env: Environment, reader: Reader, owner: Owner, hidden: frozenset[str]
) -> tuple[Groups, list[Candidate]]:
    children = {}
    candidates = []
    for resource, rule in env.spec.resources.children.items():
        informer = env.caches.children[resource]
        found = await _controlled(env, owner, informer)
        found += await _matching_orphans(env, owner, informer)
        ours, unclaimed = claims.sort_out(owner, resource, rule, found, hidden)
        redaction.learn_objects(resource, ours)
        children[resource] = await reader.with_bodies(resource, ours)
        if unclaimed:
            whole = await reader.with_bodies(resource, [each.obj for each in unclaimed])
            redaction.learn_objects(resource, whole)
            candidates += [each._replace(obj=obj) for each, obj in zip(unclaimed, whole, strict=True)]
    return children, candidates


def _linked(owner: Owner, informer: Informer) -> list[CachedObject]:
    """The objects that the parent owns, or that have the tracking label of a parent of its name."""
    return [
        *informer.cache.indexed(index.by_owner, owner.parent.uid),
        *informer.cache.indexed(index.by_tracked_parent, owner.address),
    ]


async def _controlled(env: Environment, owner: Owner, informer: Informer) -> list[CachedObject]:
    """The objects of `_linked`, with their bodies."""
    found = _linked(owner, informer)
    if without_body := [obj for obj in found if not obj.body and env.spec.type.may_own(obj)]:
        await informer.fetch_bodies(without_body)
        return _linked(owner, informer)
    return found


def _abandoned(env: Environment, owner: Owner) -> Groups:
    found = {}
    for resource, informer in env.caches.former.items():
        if children := abandoned.among(owner, resource, _linked(owner, informer)):
            found[resource] = children
    return found


async def _matching_orphans(env: Environment, owner: Owner, informer: Informer) -> list[CachedObject]:
    labels = owner.child_selector.selector
    if not labels or owner.parent.terminating:
        return []
    query = Query(informer.cache.resource, owner.parent.namespace, labels=labels)

    def find() -> list[CachedObject]:
        orphans = index.select(informer.cache, query, env.caches.namespace_labels, orphans_only=True)
        return [obj for obj in orphans if not tracked_parent(obj)]

    # A bystander is in every request, so its body belongs in the cache.
    found = find()
    if without_body := [obj for obj in found if not obj.body]:
        await informer.fetch_bodies(without_body)
        return find()
    return found


async def _revisions(
    env: Environment, reader: Reader, owner: Owner, informer: Informer, known: History | None
) -> list[CachedObject]:
    namespace = revisions.namespace_of(owner.parent, env.spec.revision_namespace)
    controlled = await _controlled(env, owner, informer)
    owned = [obj for obj in controlled if obj.controller_ref and obj.namespace == namespace]
    found = [obj for obj in owned if not obj.terminating]
    if known is None or not known.describes(owner, found):
        for orphan in _orphaned_revisions(env, owner, informer, namespace):
            found.append(orphan if orphan.body else await reader.body_of(REVISIONS, orphan))
    return found


def _orphaned_revisions(
    env: Environment, owner: Owner, informer: Informer, namespace: str
) -> list[CachedObject]:
    """Those of an earlier parent that was deleted without its children, or that v4 released by mistake."""
    selector = owner.child_selector.selector
    if owner.parent.terminating or not selector:
        return []
    of_this_kind = Selector.of(revisions.type_labels(owner.resource))
    query = Query(REVISIONS, namespace, labels=Selector(selector.requirements + of_this_kind.requirements))
    found = index.select(informer.cache, query, env.caches.namespace_labels, orphans_only=True)
    current = revisions.current_revision(owner, env.spec.type.revision_paths)
    if namesake := informer.cache.objects.get((namespace, current.name)):
        found.append(namesake)
    orphans = {obj.uid: obj for obj in found if not controller_of(obj) and not obj.terminating}
    return list(orphans.values())


async def _orphan_marker(env: Environment, parent: CachedObject) -> CachedObject | None:
    try:
        return await env.cluster.api.read(REVISIONS, outside.marker_key(env.spec, parent))
    except ApiError as error:
        if not error.denied and error.code != 404:
            raise
        logs.once(outside.WITHOUT_MARKER)
        return None
