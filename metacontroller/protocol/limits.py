"""The limits on what a hook may reply. Each is checked on the text, before it is decoded."""

from collections.abc import Sequence
from typing import NamedTuple

from metacontroller.model.errors import HookFailed
from metacontroller.model.jsonshape import Shape, Steps, measure

MIB = 2**20
MOST_LEVELS = 200
MOST_KEYS = 10_000
MOST_VALUES_IN_AN_OBJECT = 500_000
MOST_CONTAINERS_IN_AN_OBJECT = 100_000
"""A child or a status is decoded and compared in one step, during which nothing else runs."""
MOST_VALUES_IN_A_FIELD = 50_000
"""Of any other field: events, labels, annotations, and rules for related objects."""
LARGEST_OBJECT = 3 * MIB
"""The API server takes no larger request. etcd's limit is lower by default, but it can be raised."""

_USUAL_SIZE = 32 * MIB
_USUAL_VALUES = 2_000_000
_REPLIES_WORTH_OF_A_ROLLOUT = 3

# What a sync holds for a reply, in bytes: the decoded values, and the copies that planning makes.
_MEMORY_OF_A_BYTE = 3
_MEMORY_OF_A_VALUE = 80
_MEMORY_OF_A_CONTAINER = 300


class ReplyLimits(NamedTuple):
    """The limits that flags can change."""

    size: int = _USUAL_SIZE
    children: int = 50_000

    @property
    def values(self) -> int:
        """Three bytes of `{},` decode to seventy, so a limit on bytes alone does not bound memory."""
        return _USUAL_VALUES * max(self.size, _USUAL_SIZE) // _USUAL_SIZE

    @property
    def containers(self) -> int:
        """Lists and objects cost the most memory, and Python's garbage collector visits all in one pause."""
        return self.values // 2

    @property
    def size_of_all_revisions(self) -> int:
        """During a rollout, one sync holds a reply for each revision."""
        return _REPLIES_WORTH_OF_A_ROLLOUT * max(self.size, _USUAL_SIZE)


def shape_of(body: bytes, limits: ReplyLimits) -> Steps[Shape]:
    """Measure a reply. One that is plainly within every limit gets only upper bounds, which cost less."""
    if len(body) <= 2 * MOST_KEYS:
        containers = body.count(b"{") + body.count(b"[")
        values = containers + body.count(b",")
        if containers <= MOST_LEVELS and values <= MOST_KEYS:
            return Shape(values, containers, depth=containers, items=values)
    return (yield from measure(body, most_values=limits.values))


def check_shapes(hook: str, shapes: Sequence[Shape], limits: ReplyLimits) -> None:
    """Raise HookFailed if the replies of one sync, one for each revision, are too costly to decode."""
    excess = None
    if sum(shape.values for shape in shapes) > limits.values:
        excess = f"{limits.values:,} values"
    elif sum(shape.containers for shape in shapes) > limits.containers:
        excess = f"{limits.containers:,} lists and objects"
    if excess:
        holds = "reply holds" if len(shapes) == 1 else f"replies for {len(shapes)} revisions together hold"
        raise HookFailed(
            f"the {hook} hook's {holds} more than {excess}; return less, or raise --max-reply-size"
        )
    if any(shape.depth > MOST_LEVELS for shape in shapes):
        raise HookFailed(f"the {hook} hook's reply nests more than {MOST_LEVELS} levels deep")


def decoded_size(body: bytes, shape: Shape) -> int:
    """An estimate of the memory that a sync needs to act on a reply."""
    return (
        len(body) * _MEMORY_OF_A_BYTE
        + shape.values * _MEMORY_OF_A_VALUE
        + shape.containers * _MEMORY_OF_A_CONTAINER
    )
