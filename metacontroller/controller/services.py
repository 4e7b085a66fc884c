"""What the process gives to every controller."""

from dataclasses import dataclass, field

from metacontroller.hooks.memory import ReplyMemory
from metacontroller.kube.cluster import Cluster
from metacontroller.model.backoff import Backoff
from metacontroller.model.specs import ApplyStrategy
from metacontroller.plan.ownership.overlap import Scope
from metacontroller.runtime.clock import Clock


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
    """What all controllers share."""

    cluster: Cluster
    clock: Clock
    reply_memory: ReplyMemory
    defaults: Defaults
    composites: dict[str, Scope] = field(default_factory=dict)
    """What each CompositeController selects, by name, whether or not it runs."""
