"""What is read off the running controllers when someone asks: gauges, and the list at /controllers."""

from collections.abc import Callable, Iterable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from metacontroller.controller.runner import Runner
from metacontroller.model.jsontext import Object
from metacontroller.plan.types import CONTROLLER_RESOURCES
from metacontroller.runtime import metrics


def summary(runner: Runner) -> Object:
    """A controller's entry at /controllers. That is unauthenticated, so it has no content and no errors."""
    workers = runner.workers
    readiness = runner.readiness
    return {
        "name": runner.obj.name,
        "kind": runner.resource.kind,
        "state": readiness.reason if readiness else "Starting",
        "parents": len(workers.handlers.memos) if workers else 0,
        "failing": len(workers.failing) if workers else 0,
        "queueDepth": workers.handlers.queue.statistics().ready if workers else 0,
    }


class Gauges(Collector):
    """The metrics that are read off the controllers at each scrape."""

    def __init__(self, runners: Callable[[], Iterable[Runner]]) -> None:
        self._runners = runners

    def collect(self) -> Iterator[Metric]:
        yield from self._controllers()
        yield from self._queues()

    def _controllers(self) -> Iterator[Metric]:
        ready, parents, failing, held = families = [
            GaugeMetricFamily(f"metacontroller_{name}", about, labels=metrics.CONTROLLER)
            for name, about in (
                ("controller_ready", "Whether the controller is running."),
                ("parents", "Parents that the controller manages."),
                ("failing_parents", "Parents whose last sync failed."),
                ("deletions_held", "Deletions that deletionLimit holds."),
            )
        ]
        starts = GaugeMetricFamily(
            "controller_runtime_max_concurrent_reconciles",
            "Controllers that may start at once.",
            labels=["controller"],
        )
        for runner in self._runners():
            told = summary(runner)
            labels = runner.obj.name, runner.resource.kind
            ready.add_metric(labels, told["state"] == "Running")
            parents.add_metric(labels, told["parents"])
            failing.add_metric(labels, told["failing"])
            held.add_metric(labels, sum(map(len, runner.limiter.waiting.values())))
        for resource in CONTROLLER_RESOURCES:
            starts.add_metric(
                [metrics.kind_label(resource.kind)],
                max(1, sum(each.resource == resource for each in self._runners())),
            )
        yield from (*families, starts)

    def _queues(self) -> Iterator[Metric]:
        depth = GaugeMetricFamily(
            "workqueue_depth", "Parents that wait for a worker.", labels=(*metrics.QUEUE, "priority")
        )
        adds = CounterMetricFamily("workqueue_adds", "Syncs that were asked for.", labels=metrics.QUEUE)
        unfinished = GaugeMetricFamily(
            "workqueue_unfinished_work_seconds", "The running syncs' time so far.", labels=metrics.QUEUE
        )
        longest = GaugeMetricFamily(
            "workqueue_longest_running_processor_seconds", "The longest of them.", labels=metrics.QUEUE
        )
        for workers in filter(None, (runner.workers for runner in self._runners())):
            labels = workers.env.series.queue
            queue = workers.handlers.queue.statistics()
            depth.add_metric((*labels, ""), queue.ready)
            adds.add_metric(labels, queue.adds)
            unfinished.add_metric(labels, sum(queue.running_for))
            longest.add_metric(labels, max(queue.running_for, default=0))
        yield from (depth, adds, unfinished, longest)
