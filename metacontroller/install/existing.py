"""Judge an object that already has one of our names: whether it is ours, and what of it to keep."""

from metacontroller.install.objects import NAME, NAME_LABEL, NARROWED_FOR
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig, with_metadata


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


def is_narrowed(live: Object) -> bool:
    """Whether someone chose this role's rules. An upgrade must not widen them again."""
    return "aggregationRule" in live or dig(live, "metadata", "annotations", NARROWED_FOR) is not None


def with_their_additions(live: Object, ours: Object) -> Object:
    """Our object, plus what others put in the lists that an apply replaces whole.

    The server keeps their other fields by itself.
    """
    if "rules" in ours and is_narrowed(live):
        return ours | {"rules": live.get("rules")}
    if "subjects" in ours:
        subjects = live.get("subjects", [])
        missing = [each for each in ours["subjects"] if each not in subjects]
        return ours | {"subjects": subjects + missing}
    return ours


def replacement(live: Object, ours: Object) -> Object:
    """A binding to our role in place of one to another. The old subjects must not gain our rights."""
    fields = ("labels", "annotations")
    kept = {field: live["metadata"].get(field, {}) | ours["metadata"].get(field, {}) for field in fields}
    return with_metadata(ours, **kept)


def other_installations(live: Object, ours: Object) -> list[str]:
    """The namespaces of the other installations that share this binding."""
    if "roleRef" not in ours or live["roleRef"] != ours["roleRef"]:
        return []
    others = (each for each in live.get("subjects", ()) if each not in ours["subjects"])
    return [each["namespace"] for each in others if (each["kind"], each["name"]) == ("ServiceAccount", NAME)]
