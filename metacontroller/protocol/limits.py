"""The limits on a hook's reply. Each is checked on the JSON text, before it is decoded."""

from collections.abc import Sequence
from typing import NamedTuple

from metacontroller.model.errors import HookFailed
from metacontroller.model.jsonshape import Shape, Steps, measure

MIB = 2**20
MAX_LEVELS = 200
MAX_KEYS = 10_000
MAX_VALUES_IN_AN_OBJECT = 500_000
MAX_CONTAINERS_IN_AN_OBJECT = 100_000
"""The limits for one child or status, which blocks the event loop while it is decoded and compared."""
MAX_VALUES_IN_A_FIELD = 50_000
"""The limit for any other field, such as events, labels, annotations or rules for related objects."""
LARGEST_OBJECT = 3 * MIB
"""The largest request that the API server accepts. etcd's default limit is lower, but can be raised."""

_DEFAULT_SIZE = 32 * MIB
_DEFAULT_VALUES = 2_000_000
_ROLLOUT_SIZE_FACTOR = 3

# Estimates of the bytes that a sync holds for each part of a reply. They cover the decoded values and the
# copies that planning makes.
_MEMORY_OF_A_BYTE = 3
_MEMORY_OF_A_VALUE = 80
_MEMORY_OF_A_CONTAINER = 300


class ReplyLimits(NamedTuple):
    """The limits that flags can change."""

    size: int = _DEFAULT_SIZE
    children: int = 50_000

    @property
    def values(self) -> int:
        """The maximum number of JSON values in one sync's replies.

        A limit on bytes alone does not bound memory, because the three bytes `{},` decode to about seventy.
        """
        return _DEFAULT_VALUES * max(self.size, _DEFAULT_SIZE) // _DEFAULT_SIZE

    @property
    def containers(self) -> int:
        """The maximum number of lists and objects in one sync's replies.

        Containers take the most memory, and Python's garbage collector visits all of them in one pause.
        """
        return self.values // 2

    @property
    def size_of_all_revisions(self) -> int:
        """The maximum total size of one sync's replies. A rollout has one reply for each revision."""
        return _ROLLOUT_SIZE_FACTOR * max(self.size, _DEFAULT_SIZE)


def shape_of(body: bytes, limits: ReplyLimits) -> Steps[Shape]:
    """Measure a reply. For a small reply that is clearly within every limit, return cheap upper bounds."""
    if len(body) <= 2 * MAX_KEYS:
        containers = body.count(b"{") + body.count(b"[")
        values = containers + body.count(b",")
        if containers <= MAX_LEVELS and values <= MAX_KEYS:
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
    if any(shape.depth > MAX_LEVELS for shape in shapes):
        raise HookFailed(f"the {hook} hook's reply nests more than {MAX_LEVELS} levels deep")


def decoded_size(body: bytes, shape: Shape) -> int:
    """An estimate of the memory that a sync needs to act on a reply."""
    return (
        len(body) * _MEMORY_OF_A_BYTE
        + shape.values * _MEMORY_OF_A_VALUE
        + shape.containers * _MEMORY_OF_A_CONTAINER
    )
