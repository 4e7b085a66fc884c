"""Every kind of controller. Nothing else names one."""

from metacontroller.kinds.composite import Composite
from metacontroller.kinds.decorator import Decorator
from metacontroller.model.objects import Entry, Resource
from metacontroller.model.specs import parse_spec
from metacontroller.reconcile.contract import Kind

KINDS: dict[Resource, type[Kind]] = {kind.SPEC.RESOURCE: kind for kind in (Composite, Decorator)}


def read_controller(resource: Resource, entry: Entry) -> Kind:
    """Raises InvalidSpec."""
    return KINDS[resource](entry.name, parse_spec(resource.kind, entry.decode().get("spec")))
