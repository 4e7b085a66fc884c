"""Decides what a parent may do inside the Namespaces that its own reply names.

A rule's `outside.namespaceSelector` is about labels, and every tenant's Namespace has those. So a parent that
asks for a Namespace which belongs to someone else must not get to write into it either. A Namespace that is
still to be created or adopted is judged by the labels that it is about to get, and its contents are written
only once that write has succeeded.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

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
    """The Namespaces of a reply that are not simply the parent's already, by name."""

    refused: frozenset[str] = frozenset()
    """The parent may not have these."""
    coming: Mapping[str, Mapping[str, str]] = {}
    """The labels of each Namespace that this sync is to create or adopt."""
    relabelled: Mapping[str, Mapping[str, str]] = {}
    """The labels of each Namespace of the parent's that this sync is to give new ones."""

    def ahead(self, owner: Owner) -> Owner:
        """The owner as it judges namespaces once these have been written."""
        labels = {**self.coming, **self.relabelled}
        if not labels:
            return owner
        return replace(owner, namespace_labels=lambda name: labels.get(name) or owner.namespace_labels(name))


NO_NAMESPACES = ReturnedNamespaces()


def review(snapshot: Snapshot, children: Iterable[Desired]) -> NeedsServer[ReturnedNamespaces]:
    """Judge the Namespaces among the children of the latest reply."""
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
        elif claims.classify(owner, child.rule, live) is Ownership.ORPHAN:
            coming[name] = live.labels
        elif adoption.conflict(owner, child, child.rule, live):
            refused.add(name)
        else:
            coming[name] = labels
    return ReturnedNamespaces(frozenset(refused), coming, relabelled)


def conflict_over_unmanaged(owner: Owner, child: Desired, live: CachedObject) -> Problem | None:
    """The conflict over a Namespace that we only create, if it was created for another parent.

    Such a Namespace outlives its parent, and a later parent of the same name may use it again.
    """
    holder = controller_of(live)
    if child.identity[0] != NAMESPACES.group_kind or holder is None or holder.uid == owner.parent.uid:
        return None
    is_namesake = (holder.group_kind, holder.name) == (owner.resource.group_kind, owner.parent.name)
    if is_namesake and live.our_annotations.get(names.PARENT, owner.address) == owner.address:
        return None
    who = f"{holder.group_kind.partition('.')[0]} {holder.name}"
    message = f"{child} already exists and belongs to {who}, so nothing is written in it; return another name"
    return Problem(Reason.CHILD_CONFLICT, message)
