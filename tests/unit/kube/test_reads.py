"""What it costs the API server to settle writes whose outcome is unknown."""

import asyncio

import pytest

from metacontroller.kube.cache import Cache
from metacontroller.kube.reads import Reader
from metacontroller.model.errors import ApiError, Unreachable
from metacontroller.model.lists import Page
from metacontroller.model.objects import CONFIG_MAPS
from tests.unit.virtual_time import on_virtual_time


class Server:
    def __init__(self):
        self.reads = []
        self.error = None

    async def pages(self, resource, namespace, **selectors):
        self.reads.append("one" if selectors else namespace or "all")
        await asyncio.sleep(1)
        if self.error:
            raise self.error
        yield Page("1", "", 0, iter(()))


@pytest.fixture
def server():
    return Server()


@pytest.fixture
def reader(server):
    return Reader(server, Cache(CONFIG_MAPS, ("",)), "")


@pytest.mark.parametrize(
    ("error", "then"),
    [
        (Unreachable("down"), "one"),
        (ApiError(503, "", "down"), "one"),
        (ApiError(431, "", "too long"), "all"),
    ],
)
@on_virtual_time
async def test_only_a_read_that_is_itself_refused_gives_way_to_a_list(clock, server, reader, error, then):
    reader.invalidations.add("parent", ("shop", "a"))
    server.error = error
    for _ in range(5):
        with pytest.raises(type(error)):
            await reader.refresh("parent")
    server.error = None
    await reader.refresh("parent")
    assert (server.reads[-1], bool(reader.invalidations)) == (then, False)


@pytest.mark.parametrize("names", [[""], [f"c{number}" for number in range(30)]])
@on_virtual_time
async def test_parents_that_need_a_list_share_one(clock, server, reader, names):
    for parent in range(20):
        for name in names:
            reader.invalidations.add(parent, ("shop", name and f"{parent}-{name}"))
    reader.invalidations.add("elsewhere", ("other", "a"))
    await asyncio.gather(*map(reader.refresh, range(20)))
    assert (server.reads, reader.invalidations.keys()) == (["shop"], {("other", "a")})


@on_virtual_time
async def test_a_list_that_began_before_a_write_does_not_settle_it(clock, server, reader):
    reader.invalidations.add("first", ("shop", ""))
    first = asyncio.create_task(reader.refresh("first"))
    await asyncio.sleep(0.5)
    reader.invalidations.add("second", ("shop", ""))
    await asyncio.gather(first, reader.refresh("second"))
    assert server.reads == ["shop", "shop"]


@pytest.mark.parametrize(("namespaces", "expected"), [(["shop"], ["shop"]), (["shop", "other"], ["all"])])
@on_virtual_time
async def test_many_unknown_outcomes_are_settled_by_the_narrowest_list(
    clock, server, reader, namespaces, expected
):
    for namespace in namespaces:
        for number in range(100):
            reader.invalidations.add("parent", (namespace, f"c{number}"))
    await reader.refresh("parent")
    assert (server.reads, bool(reader.invalidations)) == (expected, False)
