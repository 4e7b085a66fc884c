"""Holds the objects of a cluster against an expected file, and words what differs."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from metacontroller.cases import family, outline
from metacontroller.cases.matching import differences, narrowed
from metacontroller.cases.recording import as_yaml, scrubbed
from metacontroller.dev.admin import Listing
from metacontroller.dev.objects import Target
from metacontroller.model import jsontext, secrets
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject
from metacontroller.plan.paths import without_nulls


class Expectation(NamedTuple):
    """One object of an expected file. Without a name, it stands for any one of its kind and namespace."""

    target: Target
    body: Object
    """What it asks for."""
    written: Object
    """The object as it stands in the file."""
    absent: bool = False


class Observation(NamedTuple):
    """The cluster after a step."""

    listing: Listing
    recorded: Mapping[str, Object]
    """What the hooks have set on each object, by its UID. It has no Secret value."""


Pair = tuple[Expectation, CachedObject | None]


def paired(expectations: Sequence[Expectation], seen: Observation) -> list[Pair]:
    """Each expectation with the object that it is about, if there is one. Those with a name come first."""
    pairs: list[Pair] = []
    taken: set[str] = set()
    for expectation in sorted(expectations, key=lambda each: not each.target.key[1]):
        resource, (namespace, name) = expectation.target
        nearby = [obj for obj in seen.listing[resource] if obj.namespace == namespace]
        candidates = [obj for obj in nearby if (obj.name == name if name else obj.uid not in taken)]
        closest = min(candidates, key=lambda obj: _distance(obj, expectation.body, seen), default=None)
        if closest:
            taken.add(closest.uid)
        pairs.append((expectation, closest))
    return pairs


def mismatches(pairs: Sequence[Pair], listing: Listing, scrubber: secrets.Scrubber) -> Iterator[str]:
    """A message for each object that is missing, is not as expected, or is a child that is not listed."""
    for expectation, obj in pairs:
        resource, (namespace, name) = expectation.target
        title = resource.describe((namespace, name or "(any name)"))
        if expectation.absent:
            if obj:
                yield f"{title} exists, and should be gone"
        elif not obj:
            yield f"{title} does not exist"
        elif fields := _wrong_fields(obj, expectation.body):
            yield f"{title} differs in {', '.join(fields)}\n{_diff(obj, expectation.body, scrubber)}".rstrip()
    listed = {obj.uid for _, obj in pairs if obj}
    for uid, child in family.find(listing).children.items():
        if uid not in listed:
            yield f"{child.resource.describe(child.obj.key)} is a child, and is not listed"


def added(
    pairs: Sequence[Pair], seen: Observation, outlines: Sequence[Object]
) -> dict[str, list[outline.Addition]]:
    """What the hooks have set that is neither expected nor trimmed, under the title of its object.

    An object that `mismatches` reports as a whole is left out.
    """
    expectations = {obj.uid: expectation for expectation, obj in pairs if obj}
    members = family.find(seen.listing)
    titles = {
        obj.uid: resource.describe(obj.key) for resource in seen.listing for obj in seen.listing[resource]
    }
    found = {}
    for uid, entry in seen.recorded.items():
        expectation = expectations.get(uid)
        known = outline.find(entry, expectation.body if expectation else None, outlines)
        if expectation and not expectation.absent:
            found[titles[uid]] = outline.additions(entry, expectation.body, known)
        elif not expectation and uid not in members.children:
            # A step brings a parent about. Any other object is recorded only because of the hook.
            is_new = not known and uid not in members.parents
            whole = [outline.Addition("the object", entry["kind"])] if is_new else []
            found[titles[uid]] = outline.additions(entry, {}, known) or whole
    return {title: additions for title, additions in found.items() if additions}


def describe_additions(title: str, additions: Sequence[outline.Addition]) -> str:
    """The message for an object to which the hook has added something."""
    lines = [f"+ {path}: {jsontext.encode(value).decode()}" for path, value in additions]
    return "\n".join([f"{title} has what was not recorded; if that is meant, run with --update", *lines])


def _distance(obj: CachedObject, expected: Object, seen: Observation) -> tuple[int, int]:
    """How badly an object fits: first by what is wrong with it, and then by what it has besides."""
    besides = outline.additions(seen.recorded.get(obj.uid, {}), expected, None)
    return len(_wrong_fields(obj, expected)), len(besides)


def _wrong_fields(obj: CachedObject, expected: Object) -> list[str]:
    return list(differences(narrowed(obj.decode(), expected), expected))


def _diff(obj: CachedObject, expected: Object, scrubber: secrets.Scrubber) -> str:
    found = without_nulls(narrowed(obj.decode(), expected))
    before = as_yaml([scrubbed(secrets.masked(expected), scrubber)]).splitlines()
    after = as_yaml([scrubbed(secrets.masked(found), scrubber)]).splitlines()
    return "\n".join(difflib.unified_diff(before, after, "expected", "found", lineterm="", n=2))
