"""What a running controller lends to each of its syncs."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace

from metacontroller.hooks.client import HookClient
from metacontroller.kube.cluster import Cluster
from metacontroller.model.objects import CachedObject
from metacontroller.plan.canary import is_on_canary
from metacontroller.plan.core.controller import ResolvedController
from metacontroller.plan.core.overlap import ControllerSelection
from metacontroller.runtime.clock import Clock
from metacontroller.runtime.metrics import Series
from metacontroller.sync.caches import Caches
from metacontroller.sync.guards import DeletionGuards


@dataclass(frozen=True)
class SyncContext:
    """The controller's connections to the world. It holds nothing of any one sync, and no plan sees it."""

    controller: ResolvedController
    body: bytes
    """The controller object, as hooks are sent it."""
    cluster: Cluster
    caches: Caches
    hooks: Mapping[str, HookClient]
    guards: DeletionGuards
    save_limiter: Callable[[], Awaitable[None]]
    """Returns once the controller's status holds the limiter's count, or never can."""
    series: Series
    clock: Clock
    canary_hooks: Mapping[str, HookClient]
    """Those that the canary names."""
    composites: Mapping[str, ControllerSelection]
    """The daemon's CompositeControllers, kept current. Empty for a decorator, which can share a parent."""

    def for_parent(self, parent: CachedObject) -> "SyncContext":
        """The same with the hooks that this parent calls."""
        if is_on_canary(self.controller.spec, parent):
            return replace(self, hooks={**self.hooks, **self.canary_hooks})
        return self

    def forget_replies(self, parent_uid: str) -> None:
        """Drop the replies that are kept for a parent's ETags, so that each hook has to answer in full."""
        for hook in (*self.hooks.values(), *self.canary_hooks.values()):
            if hook.replies:
                hook.replies.forget(parent_uid)
