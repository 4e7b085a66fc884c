"""Decides whether a parent may write inside the Namespaces that its own reply returns.

A rule's `outside.namespaceSelector` checks only labels, and another tenant's Namespace may have the same
labels. So if a parent returns a Namespace that belongs to someone else, it is also refused every write inside
that Namespace.

A Namespace that has yet to be created or adopted is matched by the labels that it is about to get. Its
contents are written only after that write has succeeded.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from metacontroller.model import names
from metacontroller.model.objects import NAMESPACES, CachedObject
from metacontroller.model.reports import Reason
from metacontroller.model.rules import Method
from metacontroller.plan.children import adoption
from metacontroller.plan.core import claims
from metacontroller.plan.core.claims import Ownership
from metacontroller.plan.core.desired import Desired
from metacontroller.plan.core.owner import Owner, controller_of
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.questions import FindCached, NeedsServer
from metacontroller.plan.core.snapshot import Snapshot


class ReturnedNamespaces(NamedTuple):
    """The returned Namespaces that are refused, or that this sync must write first, by name."""

    refused: frozenset[str] = frozenset()
    """The Namespaces that the parent may not have. Nothing is written in them."""
    coming: Mapping[str, Mapping[str, str]] = {}
    """The labels of each Namespace that this sync is to create or adopt."""
    relabelled: Mapping[str, Mapping[str, str]] = {}
    """The new labels of each of the parent's Namespaces that this sync is to relabel."""

    def ahead(self, owner: Owner) -> Owner:
        """Copy the owner, so that it matches namespaces by the labels that they will have after this sync."""
        labels = {**self.coming, **self.relabelled}
        if not labels:
            return owner
        return replace(owner, namespace_labels=lambda name: labels.get(name) or owner.namespace_labels(name))


NO_NAMESPACES = ReturnedNamespaces()


def review(snapshot: Snapshot, children: Iterable[Desired]) -> NeedsServer[ReturnedNamespaces]:
    """Classify the Namespaces among the children of the latest reply."""
    owner = snapshot.owner
    refused = set()
    coming: dict[str, Mapping[str, str]] = {}
    relabelled = {}
    for child in children:
        name = child.name
        if child.identity[0] != NAMESPACES.group_kind or name == owner.parent.namespace:
            continue
        declared = snapshot.controller.declared_as(child.resource)
        if declared is None or child.rule is None:
            if owner.is_outside(""):
                refused.add(name)
            continue
        live = yield from FindCached(declared, child.key).ask()
        returned_labels = child.body["metadata"].get("labels") or {}
        labels = {**(live.labels if live else {}), **returned_labels, "kubernetes.io/metadata.name": name}
        if live is None:
            coming[name] = labels
        elif owner.only_creates(child.rule, ""):
            if conflict_over_unmanaged(owner, child, live):
                refused.add(name)
        elif claims.classify(owner, child.rule, live) is Ownership.OURS:
            if child.rule.method is not Method.ON_DELETE and labels != live.labels:
                relabelled[name] = labels
        elif claims.classify(owner, child.rule, live) in (Ownership.ORPHAN, Ownership.RESTORED):
            coming[name] = live.labels
        elif adoption.conflict(owner, child, child.rule, live):
            refused.add(name)
        else:
            coming[name] = labels
    return ReturnedNamespaces(frozenset(refused), coming, relabelled)


def conflict_over_unmanaged(owner: Owner, child: Desired, live: CachedObject) -> Problem | None:
    """Report a conflict if a Namespace that we only create was created for another parent.

    Such a Namespace outlives its parent, so a later parent with the same kind, namespace and name may use it
    again.
    """
    holder = controller_of(live)
    if child.identity[0] != NAMESPACES.group_kind or holder is None or holder.uid == owner.parent.uid:
        return None
    has_same_name = (holder.group_kind, holder.name) == (owner.resource.group_kind, owner.parent.name)
    if has_same_name and live.our_annotations.get(names.PARENT, owner.address) == owner.address:
        return None
    holder_name = f"{holder.group_kind.partition('.')[0]} {holder.name}"
    message = (
        f"{child} already exists and belongs to {holder_name}, so nothing is written in it;"
        " return another name"
    )
    return Problem(Reason.CHILD_CONFLICT, message)
