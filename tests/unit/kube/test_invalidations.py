"""An object that may be wrong concerns only whoever wrote it, until it has been read."""

from metacontroller.kube.invalidations import Invalidations

A, B = ("shop", "a"), ("open", "b")


def test_one_writers_read_settles_nothing_of_anothers():
    pending = Invalidations()
    pending.add("one", A)
    pending.add("two", A)
    assert pending.of("three") == []
    pending.settle("one", pending.latest)
    assert (pending.of("one"), pending.of("two")) == ([], [A])


def test_an_invalidation_during_a_read_still_stands():
    pending = Invalidations()
    pending.add("one", A)
    pending.add("one", B)
    read_began = pending.latest
    pending.add("one", A)
    pending.settle("one", read_began)
    assert pending.of("one") == [A]


def test_a_whole_watch_settles_its_own_scope_for_writers_that_are_gone():
    pending = Invalidations()
    pending.add("one", A)
    pending.add("two", B)
    pending.settle_all(pending.latest, lambda key: key[0] == "shop")
    assert (pending.of("one"), pending.of("two")) == ([], [B])
