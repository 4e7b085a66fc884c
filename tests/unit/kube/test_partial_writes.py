"""A partial write under a role that lacks `patch`."""

from unittest.mock import AsyncMock, Mock

import pytest

from metacontroller.kube.partial_writes import Change, PartialWrites
from metacontroller.model.errors import ApiError
from metacontroller.model.objects import with_metadata
from tests.builders import SITES, cached_object
from tests.unit.refusals import DENIED, DOWN

SITE = cached_object(SITES)
CHANGE = Change(SITES, "", SITE, with_metadata(SITE.decode(), finalizers=["ours"]))


def server(clock, live, *answers):
    return Mock(clock=clock, read=AsyncMock(return_value=live), send=AsyncMock(side_effect=answers))


def methods(api):
    return [call.args[0].method for call in api.send.call_args_list]


@pytest.mark.parametrize(("error", "then"), [(DENIED, "PATCH"), (DOWN, "PUT")])
async def test_a_patch_is_tried_again_at_once_only_if_the_update_was_denied_too(clock, error, then):
    api = server(clock, SITE, DENIED, error, "stored")
    writes = PartialWrites(api)
    with pytest.raises(ApiError, match=str(error)):
        await writes.send(CHANGE, dry_run=False)
    await writes.send(CHANGE, dry_run=False)
    assert methods(api) == ["PATCH", "PUT", then]


async def test_an_object_that_is_gone_is_not_updated(clock):
    api = server(clock, None, DENIED)
    with pytest.raises(ApiError) as raised:
        await PartialWrites(api).send(CHANGE, dry_run=False)
    assert (raised.value.code, methods(api)) == (404, ["PATCH"])
