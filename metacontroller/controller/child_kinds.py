"""Remembers the child kinds that a controller has declared, so that a removed kind is not forgotten.

`status.childKinds` lists the declared kinds. It also lists each former kind (one that was removed from the
rules) for as long as a child of that kind remains.
"""

from collections.abc import Iterable, Mapping

from metacontroller.kube.discovery import Discovery
from metacontroller.model.errors import ApiError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import Resource, qualified
from metacontroller.model.rules import ChildRule
from metacontroller.model.specs import ControllerSpec


class ChildKinds:
    """One controller's child kinds. They survive an edit in memory too, in case no status can be stored."""

    def __init__(self) -> None:
        self._declared: dict[str, Object] = {}
        self._former: dict[str, Object] = {}
        self._finished: set[str] = set()

    async def start(
        self, spec: ControllerSpec, status: Object, discovery: Discovery
    ) -> Mapping[Resource, ChildRule]:
        """Record the rules that the controller starts with, and return the former kinds."""
        known = _by_name(status.get("childKinds") or ()) | self._former | self._declared
        self._declared = _by_name(declared_in(spec))
        self._former = {name: kind for name, kind in known.items() if name not in self._declared}
        self._finished = set()
        rules = {}
        for name, kind in self._former.items():
            try:
                resource = await discovery.find_in_any_version(kind["apiVersion"], kind["resource"])
            except ApiError:
                # An aggregated API that is down must not stop a controller that no longer uses it.
                continue
            if resource is None:
                self._finished.add(name)
            else:
                rules[resource] = ChildRule.model_validate(kind | {"apiVersion": resource.api_version})
        return rules

    def finish(self, resources: Iterable[Resource]) -> None:
        """Record that no child of these former kinds is left."""
        self._finished.update(map(str, resources))
        self._former = {name: kind for name, kind in self._former.items() if name not in self._finished}

    def stored(self, status: Object) -> list[Object]:
        """Build `status.childKinds`. It never adds a former kind, which another replica may have dropped."""
        kept = {
            name: kind
            for name, kind in _by_name(status.get("childKinds") or ()).items()
            if name not in self._finished
        }
        return [kind for _, kind in sorted((kept | self._declared).items())]


def declared_in(spec: ControllerSpec) -> list[Object]:
    """The items of `status.childKinds` for a spec's own rules."""
    return [
        {"apiVersion": rule.api_version, "resource": rule.resource}
        | ({"deletionPolicy": "Retain"} if rule.retained else {})
        for rule in spec.child_rules().values()
    ]


def _by_name(kinds: Iterable[Object]) -> dict[str, Object]:
    return {qualified(kind["resource"], kind["apiVersion"]): kind for kind in kinds}
