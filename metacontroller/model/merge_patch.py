"""JSON merge patches (RFC 7386), which name only what changes."""

from typing import Any

from metacontroller.model.jsontext import Object, same


def between(before: Object, after: Object) -> Object:
    """The patch that turns `before` into `after`. A patch cannot set a null, because null means removal."""
    patch: Object = {name: None for name in before if name not in after}
    for name, value in after.items():
        old = before.get(name)
        if same(old, value):
            continue
        both_objects = isinstance(old, dict) and isinstance(value, dict)
        patch[name] = between(before[name], value) if both_objects else value
    return patch


def applied(target: Any, patch: Any) -> Any:
    """A copy of the target as the server would patch it."""
    if not isinstance(patch, dict):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    for name, value in patch.items():
        if value is None:
            result.pop(name, None)
        else:
            result[name] = applied(result.get(name), value)
    return result
