"""The clients and defaults that the process shares between its controllers."""

from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field

from metacontroller.controller.replicas import Replicas, SingleReplica
from metacontroller.hooks.memory import ReplyMemory
from metacontroller.kube.cluster import Cluster
from metacontroller.model.backoff import Backoff
from metacontroller.model.objects import CachedObject, Resource
from metacontroller.model.selectors import Selector
from metacontroller.model.specs import ApplyStrategy, CompositeSpec, ControllerSpec
from metacontroller.plan.core.overlap import ControllerSelection, selection_of
from metacontroller.runtime.clock import Clock
from metacontroller.runtime.pacing import Pacer


@dataclass(frozen=True)
class Defaults:
    """The settings that the daemon's flags give to every controller."""

    workers: int
    apply_strategy: ApplyStrategy
    backoff: Backoff
    resync_period: float | None
    flush_interval: float
    discovery_interval: float
    revision_namespace: str


class Webhooks:
    """Registers validate and convert hooks with the API server. This base, for commands, registers none."""

    def registered(self, obj: CachedObject, spec: ControllerSpec) -> AbstractAsyncContextManager[None]:
        """Keep a controller's hooks registered during a block. Entering it raises if they cannot be."""
        return nullcontext()

    def recorded(self, obj: CachedObject, kind: str) -> list[str]:
        """The hooks that may be registered for a controller of this kind, for its status."""
        return []


@dataclass(frozen=True)
class Services:
    """The clients, caches and settings that all controllers share."""

    cluster: Cluster
    clock: Clock
    reply_memory: ReplyMemory
    defaults: Defaults
    composites: dict[str, ControllerSelection] = field(default_factory=dict)
    """What each CompositeController selects, by name, whether or not it runs."""
    replicas: Replicas = field(default_factory=SingleReplica)
    """How this process shares its controllers with others."""
    pacer: Pacer = field(default_factory=Pacer)
    webhooks: Webhooks = field(default_factory=Webhooks)
    is_command: bool = False
    """Whether this process is a command such as `plan`, whose hook calls must have no side effects."""

    def note_controller(
        self, resource: Resource, name: str, obj: CachedObject | None, ours: Selector
    ) -> list[ControllerSelection]:
        """Update `composites`. Returns the controller's old and new selections if they differ."""
        if resource != CompositeSpec.RESOURCE:
            return []
        old = self.composites.pop(name, None)
        new = selection_of(obj) if obj and ours.matches(obj.labels) else None
        if new:
            self.composites[name] = new
        return [] if new == old else [selection for selection in (old, new) if selection]
