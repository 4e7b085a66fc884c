"""What the shared sync needs from a kind of controller, and from the process around it."""

from dataclasses import dataclass
from typing import NamedTuple

from metacontroller.hooks.client import ReplyLimits
from metacontroller.kube.cluster import Cluster
from metacontroller.model.backoff import Backoff
from metacontroller.model.objects import Key, Resource
from metacontroller.model.specs import ApplyStrategy
from metacontroller.runtime.clock import Clock


class ParentRef(NamedTuple):
    resource: Resource
    key: Key

    def __str__(self) -> str:
        return self.resource.describe(self.key)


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
    clock: Clock
    reply_limits: ReplyLimits
    defaults: Defaults
