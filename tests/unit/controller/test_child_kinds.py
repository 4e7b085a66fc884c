"""A kind that has left the controller is forgotten only when it can have no children."""

from unittest.mock import AsyncMock, Mock

import pytest

from metacontroller.controller.child_kinds import ChildKinds
from metacontroller.model.objects import SECRETS
from tests.unit.plan.syncs import controller
from tests.unit.refusals import DOWN


@pytest.mark.parametrize(
    ("found", "former", "remembered"),
    [(SECRETS, [SECRETS], ["secrets"]), (DOWN, [], ["secrets"]), (None, [], [])],
)
async def test_a_former_kind_is_remembered_unless_the_cluster_has_dropped_it(found, former, remembered):
    status = {"childKinds": [{"apiVersion": "v1", "resource": "secrets"}]}
    kinds = ChildKinds()
    discovery = Mock(find_in_any_version=AsyncMock(side_effect=[found]))
    assert list(await kinds.start(controller().spec, status, discovery)) == former
    assert [each["resource"] for each in kinds.stored(status)] == ["configmaps", *remembered]
