"""The daemon takes every flag of v4 in Go's spelling, and names the one that it cannot use."""

import click
import pytest

from metacontroller.cli import flags
from metacontroller.model import selectors

# Each flag, its default, a value as it is typed, and what that means.
FLAGS = [
    ("discovery-interval", 30, "20s", 20),
    ("cache-flush-interval", 1800, "1h30m", 5400),
    ("metrics-address", (None, 9999), "0", None),
    ("health-probe-bind-address", (None, 8081), "[::1]:80", ("::1", 80)),
    ("pprof-address", "0", ":6060", ":6060"),
    ("client-go-qps", 0, "2.5", 2.5),
    ("client-go-burst", 10, "300", 300),
    ("workers", 5, "50", 50),
    ("events-qps", 1 / 300, "0.5", 0.5),
    ("events-burst", 25, "1", 1),
    ("leader-election-resource-lock", "leases", "leases", "leases"),
    ("leader-election-id", "metacontroller", "blue", "blue"),
    ("leader-election-namespace", None, "ops", "ops"),
    ("target-label-selector", selectors.EVERYTHING, "team=red", selectors.Selector.of({"team": "red"})),
    ("apply-strategy", "dynamic-apply", "server-side-apply", "server-side-apply"),
    ("apply-strategy-ssa-field-manager", "metacontroller", "blue", "blue"),
    ("kubeconfig", None, "config", "config"),
    ("zap-log-level", None, "4", 4),
    ("zap-encoder", None, "console", "console"),
    ("zap-stacktrace-level", None, "panic", "panic"),
    ("zap-time-encoding", "rfc3339", "epoch", "epoch"),
    ("context", None, "blue", "blue"),
    ("watch-namespace", (), "shop", ("shop",)),
    ("revision-namespace", None, "ops", "ops"),
    ("default-resync-period", None, "1m", 60),
    ("error-backoff-initial", 0.005, "1s", 1),
    ("error-backoff-max", 300, "1h", 3600),
    ("max-children", 50_000, "7", 7),
    ("max-reply-size", 32 * 2**20, "512Ki", 512 * 2**10),
]


def parse(*arguments):
    context = flags.GoFlags("run", params=flags.options()).make_context("run", list(arguments))
    return flags.settings(context.params)


def value(flag, *arguments):
    return getattr(parse(*arguments), flag.replace("-", "_"))


@pytest.mark.parametrize(("flag", "default", "typed", "meant"), FLAGS, ids=[row[0] for row in FLAGS])
def test_a_flag_has_its_default_and_takes_one_or_two_dashes(flag, default, typed, meant):
    assert value(flag) == default
    for dashes in ("-", "--"):
        assert value(flag, f"{dashes}{flag}={typed}") == value(flag, dashes + flag, typed) == meant


@pytest.mark.parametrize("flag", ["leader-election", "zap-devel"])
@pytest.mark.parametrize("dashes", ["-", "--"])
def test_a_boolean_stands_alone_or_takes_a_value(flag, dashes):
    assert value(flag) is False
    for suffix, meant in {"": True, "=true": True, "=T": True, "=false": False, "=0": False}.items():
        assert value(flag, dashes + flag + suffix, "-workers=2") is meant


def test_log_levels_rise_from_panic_to_hook_bodies():
    levels = [
        parse(f"--zap-log-level={each}").zap_log_level for each in ("panic", "error", "info", "debug", 6)
    ]
    assert levels == sorted(set(levels))


def test_the_last_of_a_repeated_flag_wins_but_namespaces_add_up():
    settings = parse("-workers=1", "-workers=2", "--watch-namespace=b,a", "--watch-namespace=b")
    assert (settings.workers, settings.watch_namespace) == (2, ("a", "b"))


@pytest.mark.parametrize(
    "argument",
    [
        "--workers=1.5",
        "--workers=09",
        "--events-qps=fast",
        "--discovery-interval=0",
        "--zap-encoder=xml",
        "--metrics-address=:no-such-service",
        "--discovery-interval=30",
        "--metrics-address=9999",
        "--health-probe-bind-address=:70000",
        "--leader-election=maybe",
        "--target-label-selector=a b",
        "--apply-strategy=merge",
        "--zap-log-level=loud",
        "--zap-log-level=0",
        "--watch-namespace=Shop",
        "--max-reply-size=big",
        "--error-backoff-max=1ms",
    ],
)
def test_a_bad_value_is_refused_under_the_name_of_its_flag(argument):
    with pytest.raises(click.UsageError, match=f"^{argument.partition('=')[0]}[: ]"):
        parse(argument)


@pytest.mark.parametrize(
    ("flag", "typed", "meant"),
    [
        ("zap-encoder", "JSON", "json"),
        ("zap-time-encoding", "ISO8601", "iso8601"),
        ("zap-stacktrace-level", "Error", "error"),
        ("zap-log-level", "DEBUG", 1),
        ("zap-log-level", "+5", 5),
        ("workers", "0", 0),
        ("workers", "-3", 0),
        ("workers", "50000", 10_000),
        ("workers", "0x10", 16),
        ("workers", "010", 8),
        ("workers", "+1_000", 1000),
        ("client-go-qps", "-1", 0),
        ("client-go-qps", "NaN", 0),
        ("client-go-qps", "+Inf", 1e9),
        ("client-go-qps", "0x1p-2", 0.25),
        ("client-go-burst", "-1", 0),
        ("events-qps", "0", 1 / 300),
        ("events-qps", "-1", 0),
        ("events-burst", "0", 25),
        ("events-burst", "-1", 0),
        ("cache-flush-interval", "-1s", 0),
        ("apply-strategy", "", "dynamic-apply"),
        ("apply-strategy-ssa-field-manager", "", "metacontroller"),
        ("leader-election-id", "", ""),
        ("leader-election-resource-lock", "", "leases"),
        ("leader-election-resource-lock", "configmapsleases", "configmapsleases"),
        ("metrics-address", "localhost:", ("localhost", 0)),
    ],
)
def test_an_odd_value_that_v4_runs_with_is_accepted(flag, typed, meant):
    assert value(flag, f"--{flag}={typed}") == value(flag, f"-{flag}", typed) == meant


@pytest.mark.parametrize("argument", ["--leader-election-resource-lock=configmaps", "--leader-election-id="])
def test_an_election_that_cannot_be_held_is_refused(argument):
    with pytest.raises(click.UsageError, match=f"^{argument.partition('=')[0]} must"):
        parse("--leader-election", argument)


def test_a_long_first_delay_raises_the_default_maximum():
    assert parse("--error-backoff-initial=10m").defaults("own").backoff == (600, 600)


def test_flags_that_only_go_could_honour_are_reported():
    assert parse("--pprof-address=0").without_effect() == []
    given = parse("--pprof-address=:6060", "--zap-stacktrace-level=info")
    assert given.without_effect() == ["--pprof-address", "--zap-stacktrace-level"]
