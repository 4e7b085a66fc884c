"""Turns a rule in a customize hook's reply into a query for a parent's related objects."""

from collections.abc import Callable, Mapping

import msgspec

from metacontroller.model import selectors
from metacontroller.model.errors import HookFailed
from metacontroller.model.objects import SECRETS, CachedObject, Resource
from metacontroller.model.selectors import EVERYTHING, Selector
from metacontroller.model.webhooks import Version
from metacontroller.protocol.replies import RelatedRule

NamespaceLabels = Callable[[str], Mapping[str, str] | None]
_NO_OBJECT = ("/",)
"""The names of a query that matches nothing, since no object's name contains a slash."""


class Query(msgspec.Struct, frozen=True, cache_hash=True):
    """A selection among the objects of one resource. Parents that select the same objects share a query."""

    resource: Resource
    namespace: str = ""
    names: tuple[str, ...] = ()
    labels: Selector = EVERYTHING
    namespaces: Selector | None = None

    def matches(self, obj: CachedObject, namespace_labels: NamespaceLabels) -> bool:
        """Whether the query selects this object."""
        if self.namespace not in ("", obj.namespace) or (self.names and obj.name not in self.names):
            return False
        if self.namespaces is not None:
            labels = namespace_labels(obj.namespace)
            if labels is None or not self.namespaces.matches(labels):
                return False
        return self.labels.matches(obj.labels)


def query(
    field: str, rule: RelatedRule, resource: Resource, home: str, customize: Version, sync: Version
) -> Query:
    """Build the query for one `relatedResources` rule. Raises HookFailed if the rule is not allowed.

    `field` names the rule in messages. `home` is the parent's namespace, or empty for a cluster-scoped
    parent. `customize` and `sync` are the protocol versions of those hooks.
    """
    namespace = (rule.namespace or "") if resource.namespaced else ""
    is_secret = resource.group_kind == SECRETS.group_kind
    if rule.namespace_selector and not resource.namespaced:
        raise HookFailed(f"{field}: {resource} are cluster-scoped, so drop the namespaceSelector")
    if customize == "v1" and home and resource.namespaced:
        if rule.namespace_selector or namespace not in ("", home):
            raise HookFailed(
                f"{field}: a v1 customize hook may name only the parent's namespace;"
                " set version: v2 on the customize and sync hooks"
            )
        # A v1 rule that has names but no namespace matches in every namespace, provided that the sync hook is
        # v2 and the objects are not Secrets. Any other v1 rule is limited to the parent's namespace.
        if namespace or not rule.names or sync == "v1" or is_secret:
            namespace = home
    labels = selectors.compiled(rule.label_selector)
    names = tuple(sorted(set(rule.names or ())))
    if is_secret and rule.names == [] and not labels.requirements:
        # An empty list of names normally selects everything. A hook that asks for the Secrets named in its
        # parent must not get every Secret when the parent names none, so select nothing.
        names = _NO_OBJECT
    return Query(
        resource,
        namespace,
        names,
        labels,
        rule.namespace_selector.compiled() if rule.namespace_selector else None,
    )
