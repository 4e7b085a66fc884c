"""The daemon's flags. The command line and the reference are both made from this model."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from metacontroller.controller.services import Defaults
from metacontroller.model import durations, selectors
from metacontroller.model.backoff import Backoff
from metacontroller.model.specs import ApplyStrategy
from metacontroller.runtime import logs

Address = tuple[str | None, int]
_SIZE_UNITS = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30}


def _address(text: str) -> Address | None:
    host, colon, port = text.rpartition(":")
    if text in ("0", ""):
        return None
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"{text!r} is not an address: write it like :8081 or 127.0.0.1:8081, or 0 for none")
    return host.strip("[]") or None, int(port)


def _size(text: str) -> int:
    found = re.fullmatch(r"(\d+)([kMG]|[KMG]i|)B?", text)
    if not found:
        raise ValueError(f"{text!r} is not a size: write it in bytes, or like 512Ki or 32Mi")
    return int(found[1]) * _SIZE_UNITS[found[2]]


def _namespaces(values: tuple[str, ...]) -> tuple[str, ...]:
    found = sorted({name.strip() for value in values for name in value.split(",")} - {""})
    for name in found:
        if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name):
            raise ValueError(f"{name!r} is not the name of a namespace")
    return tuple(found)


def _typed(default: str, **limits: Any) -> Any:
    """A field whose default is written as a user would type it, and parsed in the same way."""
    return Field(default, validate_default=True, **limits)


Duration = Annotated[float, BeforeValidator(durations.seconds), Field(ge=0)]
Listener = Annotated[Address | None, BeforeValidator(_address)]


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        use_attribute_docstrings=True,
        alias_generator=lambda name: name.replace("_", "-"),
    )

    kubeconfig: str | None = None
    """The kubeconfig file. Without it: KUBECONFIG, then the Pod's ServiceAccount, then ~/.kube/config."""
    context: str | None = None
    """The kubeconfig context. Without it, the current one."""
    watch_namespace: Annotated[tuple[str, ...], AfterValidator(_namespaces)] = ()
    """Watch parents, children and related objects only in this namespace. May be repeated."""
    target_label_selector: Annotated[selectors.Selector, BeforeValidator(selectors.parse)] = _typed("")
    """Run only the controllers whose labels match, such as 'team in (red,blue),!retired'."""
    revision_namespace: str | None = None
    """Where cluster-scoped parents keep their ControllerRevisions. Without it, the Pod's or the context's."""

    workers: int = Field(5, ge=1, le=10_000)
    """How many parents of each controller are in sync at once."""
    apply_strategy: ApplyStrategy = "dynamic-apply"
    """How children are written: dynamic-apply or server-side-apply."""
    apply_strategy_ssa_field_manager: str = Field("metacontroller", min_length=1)
    """The field manager for server-side apply."""
    default_resync_period: Duration | None = None
    """The resync period of controllers without resyncPeriodSeconds."""
    cache_flush_interval: Duration = _typed("30m")
    """Every parent is synced at least this often. 0 turns that off."""
    error_backoff_initial: Duration = _typed("5ms", gt=0)
    """The delay after a parent's first failed sync."""
    error_backoff_max: Duration = _typed("5m", gt=0)
    """The delay doubles up to this."""
    discovery_interval: Duration = _typed("30s", gt=0)
    """How often to look for changes to the resources that controllers use."""
    max_reply_size: Annotated[int, BeforeValidator(_size)] = _typed("32Mi", gt=0)
    """The most that a hook may reply, after decompression."""

    client_go_qps: float = 0
    """Limit requests to the API server to so many a second. 0 sets no limit."""
    client_go_burst: int = Field(10, ge=0)
    """How many requests may exceed --client-go-qps at once."""
    events_qps: float = Field(1 / 300, gt=0)
    """How many Events a second one object may get, in the long run."""
    events_burst: int = Field(25, ge=1)
    """How many Events one object may get at once."""

    leader_election: bool = False
    """Work only while holding a Lease, so that several replicas can run."""
    leader_election_id: str = Field("metacontroller", min_length=1)
    """The Lease's name."""
    leader_election_namespace: str | None = None
    """The Lease's namespace. Without it, the Pod's or the context's."""
    leader_election_resource_lock: Literal["leases"] = "leases"
    """Only leases is supported."""

    health_probe_bind_address: Listener = _typed(":8081")
    """Where /healthz, /readyz and /controllers are served. 0 turns them off."""
    metrics_address: Listener = _typed(":9999")
    """Where /metrics is served. 0 turns it off."""
    pprof_address: str = "0"
    """Accepted for compatibility. There is no Go profiler."""

    zap_log_level: Annotated[int, BeforeValidator(logs.verbosity_of)] | None = None
    """info (the default), debug, error, panic or a number: 5 adds each hook call and diffs, 6 hook bodies."""
    zap_encoder: Literal["json", "console"] | None = None
    """json or console. Without it, console on a terminal and json elsewhere."""
    zap_devel: bool = False
    """Default to the console encoder and the debug level."""
    zap_time_encoding: Literal["epoch", "millis", "nano", "nanos", "iso8601", "rfc3339", "rfc3339nano"] = (
        "rfc3339"
    )
    """The form of times in JSON logs: epoch, millis, nano, iso8601, rfc3339 or rfc3339nano."""
    zap_stacktrace_level: Literal["info", "error", "panic"] | None = None
    """Accepted for compatibility. Only internal errors have a traceback."""

    @model_validator(mode="after")
    def _backoff_in_order(self) -> Self:
        if (
            "error_backoff_max" in self.model_fields_set
            and self.error_backoff_max < self.error_backoff_initial
        ):
            raise ValueError("--error-backoff-max must not be less than --error-backoff-initial")
        return self

    def without_effect(self) -> list[str]:
        given = {
            "--pprof-address": self.pprof_address not in ("0", ""),
            "--zap-stacktrace-level": self.zap_stacktrace_level,
        }
        return [flag for flag, value in given.items() if value]

    def defaults(self, own_namespace: str) -> Defaults:
        return Defaults(
            self.workers,
            self.apply_strategy,
            Backoff(self.error_backoff_initial, max(self.error_backoff_initial, self.error_backoff_max)),
            self.default_resync_period,
            self.cache_flush_interval,
            self.discovery_interval,
            self.revision_namespace or own_namespace,
        )
