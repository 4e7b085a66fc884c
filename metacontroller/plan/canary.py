"""Decides which parents are on a controller's canary, and so which hooks each of them calls."""

import hashlib

from metacontroller.model.objects import CachedObject, Key, format_key
from metacontroller.model.specs import ControllerSpec
from metacontroller.model.webhooks import Hook


def why_on_canary(spec: ControllerSpec, parent: CachedObject) -> str | None:
    """Why a parent calls the canary's hooks, or None if it calls the usual ones."""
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
    """The hooks that a parent calls, by name. The canary replaces only those that it names."""
    assert spec.hooks
    usual = spec.hooks.called()
    if spec.canary and is_on_canary(spec, parent):
        return usual | spec.canary.hooks.called()
    return usual


def _percentile(key: Key) -> int:
    """From 0 to 99. Every process and release must agree on it, or an upgrade would move parents."""
    digest = hashlib.sha256(format_key(key).encode()).digest()
    return int.from_bytes(digest[:8], "big") % 100
