"""The gauges and the list at /controllers, which are computed from the running controllers on request."""

from collections.abc import Callable, Iterable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from metacontroller.controller.parents import Counts
from metacontroller.controller.runner import Runner
from metacontroller.model.jsontext import Object
from metacontroller.model.status import CanaryStatus
from metacontroller.plan.core.controller_types import CONTROLLER_RESOURCES
from metacontroller.runtime import metrics

_GAUGES = {
    "controller_ready": "Whether the controller is running.",
    "parents": "Parents that the controller manages.",
    "failing_parents": "Parents whose last sync failed.",
    "waiting_parents": "Parents with a child that waits for another, or with skipChildren.",
    "paused_parents": "Parents that are paused by their annotation.",
    "looping_parents": "Parents that are in a sync loop.",
    "finalizing_parents": "Parents that wait for the controller to remove a finalizer.",
    "oldest_finalizing_seconds": "How long the oldest finalizing parent has waited.",
    "canary_parents": "Parents that are on the canary.",
    "canary_failing_parents": "Parents on the canary whose last sync failed.",
    "deletions_held": "Deletions that wait for an approval.",
}


def summary(runner: Runner) -> Object:
    """A controller's entry at /controllers. The route is unauthenticated, so it omits content and errors."""
    parents = runner.running.parents if runner.running else None
    readiness = runner.readiness
    return {
        "name": runner.obj.name,
        "kind": runner.resource.kind,
        "state": readiness.reason if readiness else "Starting",
        "parents": len(parents.refs) if parents else 0,
        "failing": len(parents.failing) if parents else 0,
        "queueDepth": parents.queue.statistics().ready if parents else 0,
    }


def _readings(runner: Runner) -> dict[str, float]:
    """The value of each of `_GAUGES` for one controller."""
    entry = summary(runner)
    parents = runner.running.parents if runner.running else None
    counts = parents.counts() if parents else Counts()
    oldest = parents.oldest_finalizing() if parents else None
    canary = (parents.canary_status() if parents else None) or CanaryStatus()
    return {
        "controller_ready": entry["state"] == "Running",
        "parents": entry["parents"],
        "failing_parents": entry["failing"],
        **{f"{state}_parents": count for state, count in counts._asdict().items()},
        "oldest_finalizing_seconds": oldest.seconds if oldest else 0,
        "canary_parents": canary.parents,
        "canary_failing_parents": canary.failing,
        "deletions_held": len(runner.memory.guards.held_children()),
    }


class Gauges(Collector):
    """Collects metrics from the controllers at each scrape."""

    def __init__(self, runners: Callable[[], Iterable[Runner]]) -> None:
        self._runners = runners

    def collect(self) -> Iterator[Metric]:
        yield from self._controllers()
        yield from self._queues()

    def _controllers(self) -> Iterator[Metric]:
        families = {
            name: GaugeMetricFamily(f"metacontroller_{name}", about, labels=metrics.CONTROLLER)
            for name, about in _GAUGES.items()
        }
        starts = GaugeMetricFamily(
            "controller_runtime_max_concurrent_reconciles",
            "Controllers that may start at once.",
            labels=["controller"],
        )
        for runner in self._runners():
            for name, value in _readings(runner).items():
                families[name].add_metric((runner.obj.name, runner.resource.kind), value)
        for resource in CONTROLLER_RESOURCES:
            starts.add_metric(
                [metrics.kind_label(resource.kind)],
                max(1, sum(runner.resource == resource for runner in self._runners())),
            )
        yield from (*families.values(), starts)

    def _queues(self) -> Iterator[Metric]:
        depth = GaugeMetricFamily(
            "workqueue_depth", "Parents that wait for a worker.", labels=(*metrics.QUEUE, "priority")
        )
        adds = CounterMetricFamily("workqueue_adds", "Syncs that were asked for.", labels=metrics.QUEUE)
        unfinished = GaugeMetricFamily(
            "workqueue_unfinished_work_seconds", "Total age of the running syncs.", labels=metrics.QUEUE
        )
        longest = GaugeMetricFamily(
            "workqueue_longest_running_processor_seconds",
            "Age of the oldest running sync.",
            labels=metrics.QUEUE,
        )
        for controller in filter(None, (runner.running for runner in self._runners())):
            labels = controller.context.series.queue
            queue = controller.parents.queue.statistics()
            depth.add_metric((*labels, ""), queue.ready)
            adds.add_metric(labels, queue.adds)
            unfinished.add_metric(labels, sum(queue.running_for))
            longest.add_metric(labels, max(queue.running_for, default=0))
        yield from (depth, adds, unfinished, longest)
