"""Judge an object that already has one of our names: whether it is ours, and who shares it."""

from metacontroller.install.objects import NAME, NAME_LABEL
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig


def why_not_ours(live: Object, ours: Object) -> str | None:
    """Why the live object is plainly something else, or None if it may be an installation's."""
    kind = ours["kind"]
    if kind == "Namespace":
        return None
    if kind == "CustomResourceDefinition":
        # Whoever installed them, upgrading them is our job.
        scope = live["spec"]["scope"]
        defined = live["spec"]["names"]["kind"]
        if scope == ours["spec"]["scope"] and defined == ours["spec"]["names"]["kind"]:
            return None
        return f"it defines the kind {defined} with scope {scope}"

    if release := dig(live, "metadata", "annotations", "meta.helm.sh/release-name"):
        return f"it belongs to the Helm release {release}"
    for owner in live["metadata"].get("ownerReferences", ()):
        if owner.get("controller"):
            return f"it is controlled by {owner['kind']} {owner['name']}"
    app = dig(live, "metadata", "labels", NAME_LABEL)
    if app not in (None, NAME):
        return f"it is labelled {NAME_LABEL}={app}"
    if kind == "StatefulSet":
        if live["spec"]["selector"] != ours["spec"]["selector"]:
            return f"its selector is not {NAME_LABEL}={NAME}"
        containers = live["spec"]["template"]["spec"]["containers"]
        if not any(container["name"] == NAME for container in containers):
            return f"it has no container named {NAME}"
    return None


def other_installations(live: Object, ours: Object) -> list[str]:
    """The namespaces of the other installations that share this binding."""
    if "roleRef" not in ours or live["roleRef"] != ours["roleRef"]:
        return []
    others = (each for each in live.get("subjects", ()) if each not in ours["subjects"])
    return [each["namespace"] for each in others if (each["kind"], each["name"]) == ("ServiceAccount", NAME)]
