"""Decides which parents are on a controller's canary, and so which hooks each of them calls."""

import hashlib

from metacontroller.model.objects import CachedObject, Key, format_key
from metacontroller.model.specs import ControllerSpec
from metacontroller.model.webhooks import Hook


def why_on_canary(spec: ControllerSpec, parent: CachedObject) -> str | None:
    """Say why a parent calls the canary's hooks. Returns None if it calls the usual hooks."""
    canary = spec.canary
    if canary is None:
        return None
    if canary.parent_selector and canary.parent_selector.compiled().matches(parent.labels):
        return "its labels match canary.parentSelector"
    if _percentile(parent.key) < canary.percent:
        return f"it is among the {canary.percent}% of canary.percent"
    return None


def is_on_canary(spec: ControllerSpec, parent: CachedObject) -> bool:
    """Whether a parent calls the canary's hooks."""
    return why_on_canary(spec, parent) is not None


def hooks_for(spec: ControllerSpec, parent: CachedObject) -> dict[str, Hook]:
    """The hooks that a parent calls, by name. A canary replaces only the hooks that it defines."""
    assert spec.hooks
    usual = spec.hooks.called()
    if spec.canary and is_on_canary(spec, parent):
        return usual | spec.canary.hooks.called()
    return usual


def _percentile(key: Key) -> int:
    """Hash a parent's key to a number from 0 to 99.

    Every process and every release must compute the same number. Otherwise an upgrade would move parents onto
    or off the canary.
    """
    digest = hashlib.sha256(format_key(key).encode()).digest()
    return int.from_bytes(digest[:8], "big") % 100
