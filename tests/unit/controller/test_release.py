"""A deleted controller keeps its own finalizer until every parent has lost ours."""

from unittest.mock import AsyncMock, Mock

import pytest

from metacontroller.controller.release import Release
from metacontroller.model.errors import ApiError, Conflict, Forbidden
from metacontroller.model.lists import Page
from metacontroller.model.specs import CompositeSpec
from tests.builders import SITES, cached_object
from tests.unit.refusals import DENIED, DOWN

PARENT = cached_object(SITES, "web")
SPEC = {
    "finalizerPolicy": "Release",
    "parentResource": {"apiVersion": SITES.api_version, "resource": SITES.plural},
}


class Scene:
    """A cluster with one parent, whose edit fails."""

    def __init__(self, error=None, served=SITES, parent_exists=True):
        async def pages(*_):
            yield Page("1", "", 1, iter([PARENT]))

        async def read(resource, _):
            return PARENT if resource == SITES and parent_exists else None

        async def edit(resource, obj, _):
            if resource == SITES:
                raise error
            self.edited.append(obj.name)

        self.edited = []
        cluster = Mock(
            edit=edit, api=Mock(pages=pages, read=read), discovery=Mock(find=AsyncMock(return_value=served))
        )
        cluster.informers.scopes.return_value = [""]
        controller = cached_object(CompositeSpec.RESOURCE, "sites", spec=SPEC)
        self.release = Release(cluster, CompositeSpec.RESOURCE, controller)


@pytest.mark.parametrize("gone", [{"served": None}, {"error": Conflict("gone"), "parent_exists": False}])
async def test_a_parent_or_a_kind_that_is_gone_does_not_hold_the_controller(gone):
    scene = Scene(**gone)
    await scene.release.release_parents()
    assert scene.edited == ["sites"]


@pytest.mark.parametrize(
    ("error", "raised"), [(Conflict("changed"), Conflict), (DENIED, Forbidden), (DOWN, ApiError)]
)
async def test_a_parent_that_cannot_be_released_holds_the_controller(error, raised):
    scene = Scene(error)
    with pytest.raises(raised):
        await scene.release.release_parents()
    assert scene.edited == []
