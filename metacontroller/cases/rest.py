"""Waits until the daemon and the cluster have nothing left to do."""

import time
from collections.abc import Callable, Iterable

from metacontroller.cases import unrest
from metacontroller.dev import stand_ins
from metacontroller.dev.admin import Listing
from metacontroller.dev.cluster import LocalCluster
from metacontroller.dev.control_plane import START_SECONDS
from metacontroller.model.errors import Error
from metacontroller.model.objects import Key, Resource

_POLL_SECONDS = 0.02
_STUCK_SECONDS = 5
"""A rollout or a deletion that makes no progress for so long is taken to be held up on purpose."""


class NoRest(Error):
    """Something was still under way at the timeout."""


def wait_for_rest(
    cluster: LocalCluster, resources: Iterable[Resource], timeout: float, check: Callable[[], None]
) -> Listing:
    """Return the objects once they rest: those of `resources`, and of all that the daemon watches.

    Between two listings that are the same, the daemon must say that it has seen all of them and has no work.
    `check` is called all along, and may raise to end the wait.
    """
    clock = cluster.plane.clock
    deadline = clock.now() + timeout
    changed_at = clock.now()
    wanted = {*resources, *unrest.RESOURCES}
    before: dict[tuple[Resource, Key], str] | None = None
    while True:
        cluster.check()
        activity = cluster.activity()
        if activity:
            wanted.update(watch.resource for watch in activity.watches)
        listing = cluster.admin.listing(wanted)
        check()
        reasons = [*unrest.of_daemon(activity, listing)] if activity else ["metacontroller does not answer"]
        reasons += unrest.of_kubernetes(listing)
        if stand_ins.act(cluster.admin, listing, clock.timestamp(), finish_jobs=False):
            reasons.append("a Pod, a claim or a namespace is being set up")
        versions = {(resource, obj.key): obj.version for resource in listing for obj in listing[resource]}
        if versions != before:
            changed_at = clock.now()
            reasons.append("objects are still changing")
        if clock.now() - changed_at < _STUCK_SECONDS:
            reasons += unrest.unfinished(listing)
        if not reasons:
            return listing
        if clock.now() > deadline:
            raise NoRest(f"no rest within {timeout:g} s: {reasons[0]}")
        before = versions
        time.sleep(_POLL_SECONDS)


def wait_for_no_controllers(cluster: LocalCluster) -> None:
    """Return once the daemon has stopped every controller, after their objects have been deleted."""
    clock = cluster.plane.clock
    deadline = clock.now() + START_SECONDS
    while (activity := cluster.activity()) is None or activity.controllers:
        cluster.check()
        if clock.now() > deadline:
            raise NoRest(f"the last case's controllers did not stop within {START_SECONDS} s")
        time.sleep(_POLL_SECONDS)
