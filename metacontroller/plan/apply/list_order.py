"""Ignores a hook's new order of a list where order has no meaning, since it would roll Pods for nothing."""

import re
from typing import Any

from metacontroller.plan.apply.schema import Schema
from metacontroller.plan.paths import Path

_RUN_IN_ORDER = {"initContainers", "webhooks", "variables"}
"""Lists that the schema declares to be maps, although their items run, or are evaluated, in turn."""
_REFERENCE = re.compile(r"\$\(([^)]+)\)")


def in_applied_order(desired: Any, last: Any, schema: Schema, path: Path = ()) -> Any:
    """A copy of the desired value, with each list that is a map or a set in the order that was applied last.

    New items stay where the hook put them. A list of which the schema says nothing keeps the hook's order.
    """
    if isinstance(desired, dict) and isinstance(last, dict):
        return {
            name: in_applied_order(value, last.get(name), schema.field(name), (*path, name))
            for name, value in desired.items()
        }
    if not isinstance(desired, list) or not isinstance(last, list):
        return desired
    key = schema.merge_key(path, desired, last)
    if key is None:
        return desired
    applied = key.by_step(last)
    items = {
        step: in_applied_order(item, applied.get(step), schema.item(), (*path, step))
        for step, item in key.by_step(desired).items()
    }
    as_returned = list(items.values())
    if key != schema.declared_key(path) or path[-1] in _RUN_IN_ORDER:
        return as_returned
    earlier = (step for step in applied if step in items)
    as_applied = [items[next(earlier) if step in applied else step] for step in items]
    if path[-1] == "env" and _expansions(as_applied) != _expansions(as_returned):
        return as_returned
    return as_applied


def _expansions(variables: list[Any]) -> set[tuple[str, str]]:
    """Which variable expands which. The kubelet expands $(NAME) only if NAME comes earlier in the list."""
    defined: set[str] = set()
    found: set[tuple[str, str]] = set()
    for variable in variables:
        if isinstance(variable, dict):
            name = str(variable.get("name"))
            references = _REFERENCE.findall(str(variable.get("value")))
            found.update((name, other) for other in references if other in defined)
            defined.add(name)
    return found
