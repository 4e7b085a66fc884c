"""What the daemon is working on and how far its watches have got, from which a test tells that it rests."""

from collections.abc import Iterable

import msgspec

from metacontroller.controller.runner import Runner
from metacontroller.kube.informer import Informer
from metacontroller.model.objects import Resource


class ControllerActivity(msgspec.Struct):
    """Whether one controller has work to do."""

    uid: str
    generation: int
    """The generation that `state` is about."""
    state: str
    busy: bool
    """Whether a parent is queued, in a sync, or in the middle of work that takes several."""


class WatchProgress(msgspec.Struct):
    """How much of one resource the daemon has seen. A list of that resource shows whether it is all."""

    resource: Resource
    objects: int
    version: int


class Activity(msgspec.Struct):
    """The answer at /activity. That is unauthenticated, so it names no object."""

    controllers: list[ControllerActivity]
    watches: list[WatchProgress]


def describe(runners: Iterable[Runner], informers: Iterable[Informer]) -> Activity:
    """The daemon's activity at this moment."""
    # A watch on one name is for a hook's credential.
    caches = [informer.cache for informer in informers if not informer.name]
    watches = [WatchProgress(cache.resource, len(cache.objects), cache.watched_up_to) for cache in caches]
    return Activity([_of_controller(runner) for runner in runners], watches)


def _of_controller(runner: Runner) -> ControllerActivity:
    readiness = runner.readiness
    if readiness is None or (readiness.ready and runner.running is None):
        return ControllerActivity(runner.obj.uid, runner.obj.generation, "Starting", busy=True)
    parents = runner.running.parents if runner.running else None
    busy = parents is not None and (parents.has_work() or parents.is_repeating())
    return ControllerActivity(runner.obj.uid, readiness.generation, readiness.reason, busy)
