"""Takes the copies of Secret values, present and former, out of objects that are about to be shown.

This works on JSON values, before YAML or JSON quotes and folds them. A present value is known, and is found
by searching. A former value is not: once a Secret has been rotated or deleted, all that is left of it is the
copy in some ConfigMap or Pod. Such a copy can only be told by what a write does to it:

- It is replaced by a text that holds a present value.
- It is dropped, alone or with its whole object. Nothing shows then whether it was a copy, so every dropped
  text is taken for one, but only in a sync that deals with Secrets.
"""

from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from metacontroller.model.jsontext import same
from metacontroller.model.objects import dig
from metacontroller.model.secrets import HIDDEN, Scrubber
from metacontroller.plan.fields.paths import MergeKey

_BY_NAME = MergeKey(("name",))
_IDENTIFYING = {("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace")}

Place = tuple[str | int, ...]
"""The keys and list positions that lead to a value."""


class Change(NamedTuple):
    """A value of the old object that the new object has changed or dropped."""

    old: Any
    new: Any
    """None if the value is dropped."""
    place: Place
    """Where the new value is, or would be."""


def changes(old: Any, new: Any, place: Place = ()) -> Iterator[Change]:
    """Each string, number and boolean of `old` that `new` does not keep, apart from the names of things."""
    if place in _IDENTIFYING or place[:2] == ("metadata", "ownerReferences") or same(old, new):
        return
    if isinstance(old, dict):
        fields = new if isinstance(new, dict) else {}
        for name, value in old.items():
            yield from changes(value, fields.get(name), (*place, name))
    elif isinstance(old, list):
        yield from _list_changes(old, new if isinstance(new, list) else [], place)
    elif old is not None:
        yield Change(old, None if isinstance(new, dict | list) else new, place)


def former_copies(old: Any, new: Any, scrubber: Scrubber, *, dropped: bool = True) -> set[str]:
    """The texts of `old` that may hold a value which a Secret no longer has.

    Pass `dropped=False` if `new` is partial, so that a field which it lacks is not being removed.
    """
    replaced = set()
    lost = set()
    for change in changes(old, new):
        if change.new is not None and scrubber.finds(change.new):
            replaced.add(str(change.old))
        elif isinstance(change.old, str) and _loses_lines(change.old, change.new):
            lost.add(change.old)
    if dropped and scrubber.deals_with_secrets:
        # A text that has only moved is shown on the new side anyway, and so are the object's names.
        replaced |= lost - {*_texts(new), *_texts([dig(old, *place) for place in _IDENTIFYING])}
    return replaced - {""}


def concealed(value: Any, scrubber: Scrubber, former: Container[str] = ()) -> Any:
    """A JSON value without any known Secret value, and without the texts in `former`."""
    if isinstance(value, dict):
        return {scrubber.scrub(name): concealed(item, scrubber, former) for name, item in value.items()}
    if isinstance(value, list):
        return [concealed(item, scrubber, former) for item in value]
    if value is None or isinstance(value, bool):
        return value
    if str(value) in former:
        return HIDDEN
    if isinstance(value, str):
        return scrubber.scrub(value)
    return HIDDEN if scrubber.finds(value) else value


def _list_changes(old: list[Any], new: list[Any], place: Place) -> Iterator[Change]:
    if _BY_NAME.fits(old) and _BY_NAME.fits(new):
        positions = {_BY_NAME.identity(item): position for position, item in enumerate(new)}
        for item in old:
            position = positions.get(_BY_NAME.identity(item), len(new))
            counterpart = new[position] if position < len(new) else {"name": item["name"]}
            yield from changes(item, counterpart, (*place, position))
        return
    gone = [item for item in old if item not in new]
    come = [position for position, item in enumerate(new) if item not in old]
    if len(gone) == len(come) == 1:
        yield from changes(gone[0], new[come[0]], (*place, come[0]))
        return
    in_place = len(old) == len(new) and come == [at for at, item in enumerate(old) if item not in new]
    # If several items have also moved, nothing tells which one replaces which, so each counts as dropped.
    for index, item in enumerate(gone):
        position = come[index] if in_place else len(new)
        yield from changes(item, new[position] if in_place else None, (*place, position))


def _loses_lines(old: str, new: Any) -> bool:
    """Whether a text is dropped, emptied or shortened by a line, as when a hook no longer finds a Secret."""
    return new is None or len(str(new).splitlines()) < len(old.splitlines())


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
