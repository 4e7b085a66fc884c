"""What a customize rule selects for a given parent."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from metacontroller.model import selectors
from metacontroller.model.errors import HookFailed
from metacontroller.model.objects import SECRETS, CachedObject, Resource
from metacontroller.model.selectors import EVERYTHING, Selector
from metacontroller.model.webhooks import Version
from metacontroller.protocol.replies import RelatedRule

NamespaceLabels = Callable[[str], Mapping[str, str] | None]
_NO_OBJECT = ("/",)
"""The names of a query that matches nothing, since no object's name contains a slash."""


class Query(NamedTuple):
    """Some of the objects of one resource. Parents that ask for the same share one."""

    resource: Resource
    namespace: str = ""
    names: tuple[str, ...] = ()
    labels: Selector = EVERYTHING
    namespaces: Selector | None = None

    def matches(self, obj: CachedObject, namespace_labels: NamespaceLabels) -> bool:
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
    """`home` is the parent's namespace, if it has one."""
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
        # A v1 rule with only names reaches every namespace, which a v2 sync hook gets to see.
        if namespace or not rule.names or sync == "v1" or is_secret:
            namespace = home
    labels = selectors.compiled(rule.label_selector)
    names = tuple(sorted(set(rule.names or ())))
    if is_secret and rule.names == [] and not labels.requirements:
        # A hook that lists the Secrets which its parent names must not get all of them if it names none.
        names = _NO_OBJECT
    return Query(
        resource,
        namespace,
        names,
        labels,
        rule.namespace_selector.compiled() if rule.namespace_selector else None,
    )
