"""What the shared sync needs from a kind of controller, and from the process around it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from metacontroller.hooks.client import ReplyLimits
from metacontroller.kube.cluster import Cluster
from metacontroller.model import names, selectors
from metacontroller.model.objects import Entry, Key, Resource
from metacontroller.model.rules import ParentRule
from metacontroller.model.selectors import EVERYTHING, Selector
from metacontroller.model.specs import ApplyStrategy, ControllerSpec
from metacontroller.plan.family import Claim
from metacontroller.plan.parent import MetadataEdit
from metacontroller.protocol.replies import Reply
from metacontroller.protocol.requests import Vocabulary
from metacontroller.runtime.backoff import Backoff


class ParentRef(NamedTuple):
    resource: Resource
    key: Key

    def __str__(self) -> str:
        return self.resource.describe(self.key)


class Selection(NamedTuple):
    """Which objects of a resource one rule makes parents."""

    labels: Selector
    annotations: Selector
    ignores_status: bool

    def matches(self, entry: Entry) -> bool:
        if not self.labels.matches(entry.labels):
            return False
        return not self.annotations.requirements or (
            entry.body is not None and self.annotations.matches(entry.annotations())
        )


class Kind(ABC):
    """One controller object, as its kind reads it."""

    SPEC: ClassVar[type[ControllerSpec]]
    WORDS: ClassVar[Vocabulary]
    REPLY: ClassVar[type[Reply]]
    PARENT_FIRST: ClassVar[bool]
    """Whether a reply's changes to the parent are written before its children."""

    def __init__(self, name: str, spec: ControllerSpec) -> None:
        self.name, self.spec = name, spec
        self.finalizer = names.finalizer(self.SPEC.RESOURCE.kind, name)
        self.outside_finalizer = names.outside_finalizer(name)

    @abstractmethod
    def claim(self, parent: Entry) -> Claim:
        """How to recognise this parent's children. Raises SyncError if the parent does not say."""

    def may_own(self, child: Entry) -> bool:
        """Whether a child of one of our parents can be this controller's."""
        return True

    def pauses(self, parent: Entry) -> bool:
        paused = parent.notes.get(names.PAUSED, "").lower() == "true"
        return self.spec.allow_pause and paused and not parent.terminating

    def selection(self, rule: ParentRule) -> Selection:
        return Selection(selectors.compiled(rule.label_selector), EVERYTHING, rule.ignore_status_changes)

    def owns_status(self, resource: Resource) -> bool:
        """Whether the parent's whole status is the hook's, so that it gets an observedGeneration."""
        return False

    def edit(self, reply: Reply) -> MetadataEdit:
        """What a reply changes in the parent's metadata."""
        return MetadataEdit("")

    @property
    def revision_paths(self) -> Sequence[str]:
        """The parent's fields that are rolled out; none if there are no rolling updates."""
        return ()

    @property
    def synced_condition(self) -> bool:
        return False


@dataclass(frozen=True)
class Defaults:
    """What the flags set for every controller."""

    workers: int
    apply_strategy: ApplyStrategy
    backoff: Backoff
    resync_period: float | None
    flush_interval: float
    discovery_interval: float
    revision_namespace: str


@dataclass(frozen=True)
class Services:
    cluster: Cluster
    reply_limits: ReplyLimits
    defaults: Defaults
