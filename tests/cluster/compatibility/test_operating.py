"""What dashboards, manifests and stored controllers rely on: metric names, flags and schema defaults."""

from prometheus_client.parser import text_string_to_metric_families

from tests.rig.waiting import eventually

HOOK = {"controller_name", "controller_type", "url"}
QUEUE = {"name", "controller"}
LABELS = {
    **{
        f"metacontroller_{hook}_{name}": HOOK | more
        for hook in ("sync", "finalize", "customize")
        for name, more in {
            "requests_total": {"code", "method"},
            "in_flight_requests": set(),
            "request_duration_histogram_seconds_bucket": {"method", "le"},
            "dns_duration_histogram_seconds_bucket": {"event", "le"},
            "tls_duration_histogram_seconds_bucket": {"event", "le"},
        }.items()
    },
    "workqueue_depth": QUEUE | {"priority"},
    "workqueue_adds_total": QUEUE,
    "workqueue_retries_total": QUEUE,
    "workqueue_queue_duration_seconds_bucket": QUEUE | {"le"},
    "workqueue_work_duration_seconds_bucket": QUEUE | {"le"},
    "workqueue_unfinished_work_seconds": QUEUE,
    "workqueue_longest_running_processor_seconds": QUEUE,
    "controller_runtime_reconcile_total": {"controller", "result"},
    "controller_runtime_reconcile_errors_total": {"controller"},
    "controller_runtime_reconcile_time_seconds_bucket": {"controller", "le"},
    "controller_runtime_active_workers": {"controller"},
    "controller_runtime_max_concurrent_reconciles": {"controller"},
    "rest_client_requests_total": {"code", "method", "host"},
    "process_resident_memory_bytes": set(),
    "process_cpu_seconds_total": set(),
}


def test_metrics_keep_their_names_labels_and_bucket_spelling(scene, api):
    manager, hook = scene.start(), scene.hook(lambda _: {"finalized": True})
    scene.composite(hook, hooks={"finalize": hook, "customize": scene.hook(lambda _: {})})
    scene.thing()
    eventually(scene.status, "a sync")
    api.delete("Thing", "one")
    eventually(lambda: not api.get("Thing", "one"), "the parent goes")
    samples = [
        each for family in text_string_to_metric_families(manager.metrics()) for each in family.samples
    ]
    assert {each.name: set(each.labels) for each in samples if each.name in LABELS} == LABELS
    # Prometheus 2 keeps le as it is written, so a query for le="1" does not find "1.0".
    durations = "metacontroller_sync_request_duration_histogram_seconds_bucket"
    bounds = " ".join(each.labels["le"] for each in samples if each.name == durations)
    assert bounds == "0.005 0.01 0.025 0.05 0.1 0.25 0.5 1 2.5 5 10 +Inf"


def test_every_flag_of_v4_is_accepted_and_those_without_effect_are_named(scene):
    manager = scene.start(
        *("-discovery-interval", "1m30s", "-cache-flush-interval=1h30m", "--workers", "2"),
        *("-client-go-qps=50.5", "-client-go-burst=100", "--events-qps=0.5", "--events-burst=5"),
        *("-leader-election=false", "--leader-election-resource-lock=leases", "--leader-election-id=x"),
        *(f"--leader-election-namespace={scene.name}", "--target-label-selector="),
        *("--apply-strategy=dynamic-apply", "--apply-strategy-ssa-field-manager=x"),
        *("--zap-devel", "--zap-log-level=debug", "--zap-encoder=json", "--zap-time-encoding=epoch"),
        *("--zap-stacktrace-level=panic", "--pprof-address=127.0.0.1:0"),
    )
    scene.composite(scene.hook(lambda _: {}))
    scene.thing()
    eventually(scene.status, "a sync")
    assert not scene.api.names("Lease")
    log = manager.log.read_text()
    assert (log.count("--pprof-address"), log.count("--zap-stacktrace-level")) == (1, 1)
