"""The few facts about built-in kinds that neither the schema, managedFields nor a dry run gives away."""

from collections.abc import Iterable
from typing import Any

from metacontroller.model.jsontext import Object
from metacontroller.model.objects import Resource
from metacontroller.plan.fields.paths import Path, lookup, without

_ALIASES = {"serviceAccountName": "serviceAccount", "serviceAccount": "serviceAccountName"}
_ALLOCATED = {"clusterIP", "clusterIPs", "ipFamilies", "nodePort", "healthCheckNodePort"}
_HEADLESS = ("None", ["None"])


def gathers_rules(resource: Resource, body: Object) -> bool:
    """Whether this is an aggregated ClusterRole.

    Its rules belong to the controller manager, which overwrites whatever the API server has accepted.
    """
    return resource.group_kind == "ClusterRole.rbac.authorization.k8s.io" and bool(
        body.get("aggregationRule")
    )


def without_gathered_rules(resource: Resource, body: Object) -> Object:
    """The part of an object on which a hook can have an opinion."""
    result: Object = without(body, [("rules",)]) if gathers_rules(resource, body) else body
    return result


def aliases(dropped: Iterable[Path], desired: Object) -> tuple[Path, ...]:
    """The other names of dropped fields.

    A Pod's account has two, and the server fills in each from the other. A dry run shows that only where one
    is possible, and an account that stays in force is too grave to miss.
    """
    found = [(*path[:-1], _ALIASES[str(path[-1])]) for path in dropped if path[-1] in _ALIASES]
    return tuple(path for path in found if lookup(desired, path) is None)


def is_allocation(resource: Resource, path: Path, value: Any) -> bool:
    """Whether a Service's value is one that the server could have picked, had the hook left it open.

    A dry run hands out made-up addresses and ports, which look like defaults.
    """
    return resource.group_kind == "Service" and path[-1] in _ALLOCATED and value not in _HEADLESS


def is_headless(resource: Resource, path: Path, value: Any) -> bool:
    """Whether a Service's value says that it has no address, which an update that omits it leaves so."""
    return resource.group_kind == "Service" and path[-1] in _ALLOCATED and value in _HEADLESS
