"""No page of a list is large in bytes, whatever the order of large and small objects."""

import random

import pytest

from metacontroller.kube.paging import PageSize

MIB = 2**20


def listed(sizes, honours_limit=True):
    """The bytes of each page that was read to its end, and how many pages were given up."""
    size, pages, given_up = PageSize(), [], 0
    while sizes:
        page = sizes[: size.limit] if honours_limit else sizes
        if sum(page) > size.max_bytes:
            given_up += 1
            size.shrink(next(count for count in range(len(page) + 1) if sum(page[:count]) > size.max_bytes))
        else:
            pages.append(sum(page))
            sizes = sizes[len(page) :]
            size.adapt(sum(page))
    return pages, given_up


def test_small_objects_come_500_at_a_time():
    assert listed([2000] * 5000) == ([500 * 2000] * 10, 0)


def test_large_objects_cost_one_page_that_is_given_up():
    pages, given_up = listed([800_000] * 200)
    assert (max(pages) < 7 * MIB, given_up) == (True, 1)


@pytest.mark.parametrize("seed", range(10))
def test_any_mixture_is_listed_whole_in_bounded_pages(seed):
    chance = random.Random(seed)
    sizes = [size for _ in range(20) for size in [chance.choice([500, 9000, MIB])] * chance.randrange(300)]
    pages, given_up = listed(sizes)
    assert (sum(pages), max(pages) <= 12 * MIB, given_up <= 40) == (sum(sizes), True, True)


@pytest.mark.parametrize("size", [1000, MIB])
def test_a_server_that_ignores_the_limit_is_read_in_the_end(size):
    count = 50 * MIB // size
    pages, given_up = listed([size] * count, honours_limit=False)
    assert (pages, given_up <= 8) == ([size * count], True)
