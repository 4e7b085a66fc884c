"""Find the objects whose deletion would hang once no daemon takes our finalizers off."""

from collections.abc import AsyncIterator

from metacontroller.install.report import CommandWarning
from metacontroller.kube.client import Client
from metacontroller.kube.discovery import Discovery
from metacontroller.model.errors import ApiError
from metacontroller.model.objects import NAMESPACES, Resource, dig
from metacontroller.plan.types import CONTROLLER_RESOURCES

_FINALIZERS = "metacontroller.io/"
_DEFINITIONS = Resource(
    "apiextensions.k8s.io/v1", "customresourcedefinitions", "CustomResourceDefinition", False
)
_MOST_NAMED = 10


async def remaining_finalizers(api: Client) -> AsyncIterator[CommandWarning]:
    """Warn of the objects that still carry one of our finalizers, once for each kind."""
    discovery = Discovery(api, interval=60)
    seen = set()
    for api_version, plural in await _possible_parents(api):
        try:
            resource = await discovery.find(api_version, "plural", plural)
            if resource is None or resource.group_kind in seen:
                continue
            seen.add(resource.group_kind)
            held = await _held_by_us(api, resource)
        except ApiError as error:
            yield CommandWarning(f"cannot look for our finalizers on {plural} in {api_version}: {error}")
            continue
        if held:
            more = f" and {len(held) - _MOST_NAMED} more" if len(held) > _MOST_NAMED else ""
            yield CommandWarning(
                f"our finalizers are still on {', '.join(held[:_MOST_NAMED])}{more}. Deleting such an"
                " object hangs until you install again, or remove the finalizer with `kubectl edit`."
            )


async def _held_by_us(api: Client, resource: Resource) -> list[str]:
    held = []
    async for page in api.pages(resource):
        for obj in page.objects:
            ours = [finalizer for finalizer in obj.finalizers if finalizer.startswith(_FINALIZERS)]
            held += [f"{resource.describe(obj.key)} ({finalizer})" for finalizer in ours]
    return held


async def _possible_parents(api: Client) -> list[tuple[str, str]]:
    """The resources to search, by apiVersion and plural.

    A deleted controller leaves its finalizers behind, so beside the parents that controllers name, these
    are the usual kinds of parent: Namespaces and all custom resources.
    """
    found = [(NAMESPACES.api_version, NAMESPACES.plural)]
    defined = set()
    async for page in api.pages(_DEFINITIONS):
        for obj in page.objects:
            defined.add(obj.name)
            spec = obj.decode()["spec"]
            served = [version["name"] for version in spec["versions"] if version["served"]]
            if served:
                found.append((f"{spec['group']}/{served[0]}", spec["names"]["plural"]))
    for resource in CONTROLLER_RESOURCES:
        if str(resource) not in defined:
            continue
        for obj in await api.list(resource):
            # Not parsed, since a controller that is invalid now may have run before.
            spec = obj.decode().get("spec")
            rules = dig(spec, "resources") or [dig(spec, "parentResource")]
            found += [(rule["apiVersion"], rule["resource"]) for rule in rules if rule]
    return found
