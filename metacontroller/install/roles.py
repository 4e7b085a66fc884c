"""Write a set of rights as the fewest roles and bindings."""

from collections import defaultdict
from collections.abc import Mapping

from metacontroller.install.objects import NARROWED_FOR, binding, role
from metacontroller.install.rights import CLUSTER, Rights, Target
from metacontroller.model.jsontext import Object

_VERBS = ("get", "list", "watch", "create", "update", "patch", "delete")


def least_roles(rights: Rights, name: str, subject: Object) -> list[Object]:
    """A ClusterRole, a Role for each namespace that needs more, and a binding for each."""
    by_namespace: dict[str, dict[Target, set[str]]] = defaultdict(dict)
    for target, verbs in sorted(rights.verbs.items()):
        missing = verbs - _granted_more_widely(rights, target)
        if missing:
            by_namespace[target.namespace][target] = missing

    objects = []
    for namespace, needed in by_namespace.items():
        granted = role(name, namespace or None, _rules(needed))
        granted["metadata"]["annotations"] = {NARROWED_FOR: ", ".join(sorted(rights.controllers))}
        objects += [granted, binding(granted, subject)]
    return objects


def _granted_more_widely(rights: Rights, target: Target) -> set[str]:
    """The verbs that a target already has through a rule for all names, or for all namespaces."""
    every_name = Target(target.namespace, target.group, target.resource)
    everywhere = Target(CLUSTER, target.group, target.resource)
    verbs: set[str] = set()
    for wider in {every_name, everywhere} - {target}:
        verbs.update(rights.verbs.get(wider, ()))
    return verbs


def _rules(needed: Mapping[Target, set[str]]) -> list[Object]:
    alike: dict[tuple[str, str, frozenset[str]], list[str]] = defaultdict(list)
    for target, verbs in needed.items():
        alike[target.group, target.name, frozenset(verbs)].append(target.resource)
    return [
        {
            "apiGroups": [group],
            "resources": resources,
            **({"resourceNames": [name]} if name else {}),
            "verbs": sorted(verbs, key=_VERBS.index),
        }
        for (group, name, verbs), resources in alike.items()
    ]
