"""Reads the rules of a controller whose spec need not be valid.

A controller with a mistake in one field may have run before, so it may still have parents, children and
finalizers. Whatever deletes, releases or explains those must be able to read its rules all the same.
"""

from typing import NamedTuple

from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, dig, group_of


class DeclaredRule(NamedTuple):
    """A rule that names a resource, which the cluster may or may not serve."""

    api_version: str
    resource: str
    written: Object
    """The whole rule, unvalidated."""

    @property
    def group_resource(self) -> tuple[str, str]:
        """The resource in whichever version."""
        return group_of(self.api_version), self.resource


class DeclaredRules(NamedTuple):
    """The rules of either kind of controller. Those that name no resource are left out."""

    parents: list[DeclaredRule]
    children: list[DeclaredRule]

    @classmethod
    def of(cls, controller: CachedObject) -> "DeclaredRules":
        """Read a controller object."""
        spec = controller.decode().get("spec")
        return cls(
            _rules(dig(spec, "resources") or [dig(spec, "parentResource")]),
            _rules(dig(spec, "childResources") or dig(spec, "attachments")),
        )


def _rules(written: object) -> list[DeclaredRule]:
    return [
        DeclaredRule(rule["apiVersion"], rule["resource"], rule)
        for rule in (written if isinstance(written, list) else ())
        if isinstance(dig(rule, "apiVersion"), str) and isinstance(dig(rule, "resource"), str)
    ]
