"""Find the objects whose deletion would hang once no daemon takes our finalizers off."""

from collections.abc import AsyncIterator

from metacontroller.install.report import Caution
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


async def leftovers(api: Client) -> AsyncIterator[Caution]:
    """One caution for each kind that has such objects."""
    discovery, seen = Discovery(api, interval=60), set()
    for api_version, plural in await _possible_parents(api):
        try:
            resource = await discovery.find(api_version, "plural", plural)
            if resource is None or resource.group_kind in seen:
                continue
            seen.add(resource.group_kind)
            held = [
                f"{resource.describe(obj.key)} ({finalizer})"
                async for page in api.pages(resource)
                for obj in page.objects
                for finalizer in obj.finalizers
                if finalizer.startswith(_FINALIZERS)
            ]
        except ApiError as error:
            yield Caution(f"cannot look for our finalizers on {plural} in {api_version}: {error}")
            continue
        if held:
            more = f" and {len(held) - _MOST_NAMED} more" if len(held) > _MOST_NAMED else ""
            yield Caution(
                f"our finalizers are still on {', '.join(held[:_MOST_NAMED])}{more}. Deleting such an"
                " object hangs until you install again, or remove the finalizer with `kubectl edit`."
            )


async def _possible_parents(api: Client) -> list[tuple[str, str]]:
    """What the controllers name, and since a deleted one leaves its finalizers, the usual kinds of parent."""
    found = [(NAMESPACES.api_version, NAMESPACES.plural)]
    defined = set()
    async for page in api.pages(_DEFINITIONS):
        for obj in page.objects:
            defined.add(obj.name)
            spec = obj.decode()["spec"]
            served = [version["name"] for version in spec["versions"] if version["served"]]
            found += [(f"{spec['group']}/{version}", spec["names"]["plural"]) for version in served[:1]]
    for resource in CONTROLLER_RESOURCES:
        for obj in await api.list(resource) if str(resource) in defined else ():
            # Not parsed, since a controller that is invalid now may have run before.
            spec = obj.decode().get("spec")
            rules = filter(None, dig(spec, "resources") or [dig(spec, "parentResource")])
            found += [(rule["apiVersion"], rule["resource"]) for rule in rules]
    return found
