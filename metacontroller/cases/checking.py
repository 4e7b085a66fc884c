"""Holds the objects of a cluster against an expected file, and words what differs."""

import difflib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from metacontroller.cases import family
from metacontroller.cases.matching import differences, narrowed
from metacontroller.cases.recording import as_yaml, scrubbed
from metacontroller.dev.admin import Listing
from metacontroller.dev.objects import Target
from metacontroller.model import secrets
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject
from metacontroller.plan.paths import without_nulls


class Expectation(NamedTuple):
    """One object of an expected file. Without a name, it stands for any one of its kind and namespace."""

    target: Target
    body: Object
    absent: bool = False


def mismatches(
    expectations: Sequence[Expectation], listing: Listing, scrubber: secrets.Scrubber
) -> Iterator[str]:
    """A message for each object that is missing, is not as expected, or is a child that is not listed."""
    listed: set[str] = set()
    for expectation in sorted(expectations, key=lambda each: not each.target.key[1]):
        resource, (namespace, name) = expectation.target
        title = resource.describe((namespace, name or "(any name)"))
        nearby = [obj for obj in listing[resource] if obj.namespace == namespace]
        candidates = [obj for obj in nearby if (obj.name == name if name else obj.uid not in listed)]
        if expectation.absent:
            listed.update(obj.uid for obj in candidates)
            if candidates:
                yield f"{title} exists, and should be gone"
        elif not candidates:
            yield f"{title} does not exist"
        else:
            closest = min(candidates, key=lambda obj: len(_wrong_fields(obj, expectation.body)))
            listed.add(closest.uid)
            if fields := _wrong_fields(closest, expectation.body):
                diff = _diff(closest, expectation.body, scrubber)
                yield f"{title} differs in {', '.join(fields)}\n{diff}".rstrip()
    for uid, child in family.find(listing).children.items():
        if uid not in listed:
            yield f"{child.resource.describe(child.obj.key)} is a child, and is not listed"


def _wrong_fields(obj: CachedObject, expected: Object) -> list[str]:
    return list(differences(narrowed(obj.decode(), expected), expected))


def _diff(obj: CachedObject, expected: Object, scrubber: secrets.Scrubber) -> str:
    found = without_nulls(narrowed(obj.decode(), expected))
    before = as_yaml([scrubbed(secrets.masked(expected), scrubber)]).splitlines()
    after = as_yaml([scrubbed(secrets.masked(found), scrubber)]).splitlines()
    return "\n".join(difflib.unified_diff(before, after, "expected", "found", lineterm="", n=2))
