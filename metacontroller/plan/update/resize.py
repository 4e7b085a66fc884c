"""Changes a running Pod's resources through its resize subresource, since an update may not change them."""

from msgspec.structs import replace

from metacontroller.model.accounts import AccountDenied
from metacontroller.model.errors import ApiError
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.questions import NeedsServer
from metacontroller.plan.core.writes import ApplyOptions, Write
from metacontroller.plan.fields.paths import Path, differing, without_nulls
from metacontroller.plan.update import dry_run
from metacontroller.plan.update.child_writes import Preparation
from metacontroller.plan.update.comparison import Comparison

_SUBRESOURCE = ApplyOptions("", force=False, subresource="resize")


def plan(child: Comparison) -> NeedsServer[Preparation | Problem | None]:
    """Plan the resize that a child needs. None if it needs none, or if it must be updated like any other.

    That is so if the daemon has no right to resize, or if the server does not allow this change, such as one
    that gives the Pod another QoS class. An impersonated account that lacks the right is told so, since
    its Pod would otherwise be recreated, or refused for a reason that hides the missing right.
    """
    paths = tuple(filter(_is_about_resources, child.paths)) if child.desired.resource.has_resize else ()
    if not paths:
        return None
    body = without_nulls(child.keeping(set(child.paths) - set(paths)).body)
    write = Write.change(child.desired.resource, child.obj, body, reason="the hook wants other resources")
    write = replace(write, apply_options=_SUBRESOURCE)
    answer = yield from dry_run.of(write).ask()
    if not isinstance(answer, ApiError):
        changed = differing(answer, child.live, paths)
        return Preparation(replace(write, paths=changed)) if changed else None
    is_daemon_denied = answer.denied and not isinstance(answer, AccountDenied)
    if is_daemon_denied or (answer.code == 422 and not answer.by_webhook):
        return None
    return Problem.refusal(f"resize {child.desired}", answer)


def _is_about_resources(path: Path) -> bool:
    return path[:2] in (("spec", "containers"), ("spec", "initContainers")) and path[3:4] == ("resources",)
