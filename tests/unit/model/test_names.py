"""Stored names stay as they are, and are valid for a controller of any name that Kubernetes allows."""

import re

import pytest

from metacontroller.model import names

QUALIFIED = re.compile(r"[a-z0-9.]+/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")


def stored_names(controller):
    kind = "CompositeController"
    return [
        *names.finalizers(kind, controller),
        names.outside_done(controller),
        names.inventory(kind, controller),
    ]


@pytest.mark.parametrize("length", [1, 43, 44, 55, 56, 63, 253])
def test_every_name_is_valid_and_tells_similar_controllers_apart(length):
    first, second = (stored_names("c" * (length - 1) + last) for last in "12")
    assert all(map(QUALIFIED.fullmatch, first))
    assert not set(first) & set(second)


def test_the_longest_names_that_fit_are_not_shortened():
    assert (
        names.finalizer("CompositeController", "c" * 43)
        == f"metacontroller.io/compositecontroller-{'c' * 43}"
    )
    assert names.outside_finalizer("c" * 55) == f"metacontroller.io/outside-{'c' * 55}"
