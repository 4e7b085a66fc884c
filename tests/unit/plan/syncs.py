"""Makes the snapshots of whole syncs, answers their plans' questions from a table, and words their steps."""

from metacontroller.model import jsontext
from metacontroller.model.errors import Error
from metacontroller.model.objects import CONFIG_MAPS
from metacontroller.plan import lifecycle
from metacontroller.plan.core import claims
from metacontroller.plan.core.child_cache import ChildCache
from metacontroller.plan.core.controller import ResolvedController, Resources
from metacontroller.plan.core.controller_types import CONTROLLER_TYPES, parse_spec
from metacontroller.plan.core.deletion import CheckedDeletion, DeletionReservation
from metacontroller.plan.core.owner import Owner
from metacontroller.plan.core.parent_edits import MetadataEdit, StatusEdit
from metacontroller.plan.core.plan import OptionalCreate
from metacontroller.plan.core.questions import Checkpoint, CheckView, DryRun, FindCached, Independent
from metacontroller.plan.core.snapshot import Snapshot
from metacontroller.plan.sync import plan_sync
from metacontroller.protocol.replies import ReturnedChild
from tests.builders import NAMESPACE_LABELS, SITES, body, cached_object, owned, stored

FINALIZER = "metacontroller.io/compositecontroller-sites"
SHARED = {"outside": {"namespaceSelector": {"matchLabels": {"shared": "yes"}}}}
ECHO = {DryRun: lambda question: question.body}
"""A server that stores what it is sent."""
SELECTED = {"labels": {"controller-uid": "uid-web"}}


def controller(children=None, *, hooks=("sync",), parent=None, decorator=False, patches=None, **fields):
    """`children` has the further fields of each child resource's rule."""
    children = {CONFIG_MAPS: {}} if children is None else children
    rules = _rules(children)
    parent = {"apiVersion": SITES.api_version, "resource": SITES.plural, **(parent or {})}
    if decorator:
        kind, fields = "DecoratorController", {"resources": [parent], "attachments": rules, **fields}
    else:
        kind = "CompositeController"
        fields = {"parentResource": parent, "childResources": rules, "generateSelector": True, **fields}
    fields["patchResources"] = _rules(patches or {})
    spec = parse_spec(kind, fields | {"hooks": {name: {"webhook": {"url": "http://hook"}} for name in hooks}})
    controller_type = CONTROLLER_TYPES[kind]("sites", spec)
    selectors = [controller_type.parent_selector(each) for each in spec.parent_rules().values()]
    resources = Resources({SITES: selectors}, dict(zip(children, spec.child_rules().values(), strict=True)))
    resources = resources._replace(patches=dict(zip(patches or (), spec.patch_resources, strict=True)))
    return ResolvedController(controller_type, resources, False, "metacontroller", "system")


def _rules(by_resource):
    return [
        {"apiVersion": each.api_version, "resource": each.plural, **more}
        for each, more in by_resource.items()
    ]


def child(name="a", resource=CONFIG_MAPS, meta=None, **fields):
    """A child of a composite's parent, as the cache holds it."""
    return cached_object(resource, name, owned() | SELECTED | (meta or {}), **fields)


def created(spec, *bodies, **parent):
    """The children that a first sync makes of these, as the cache then holds them."""
    writes = planned(snapshot(spec, **parent), *bodies).steps
    return [stored(write.body, write.resource) for write in writes if getattr(write, "fulfils", None)]


def snapshot(spec, /, *objects, meta=None, orphaning=False, **fields):
    parent = cached_object(SITES, "web", meta, **fields)
    selector = spec.type.child_selector(parent)
    owner = Owner(
        SITES, parent, selector, spec.type.outside_finalizer, NAMESPACE_LABELS.get, False, "metacontroller"
    )
    children, candidates = {}, []
    for resource, rule in spec.resources.children.items():
        of_kind = [each for each in objects if each.decode()["kind"] == resource.kind]
        children[resource], more = claims.sort_out(owner, resource, rule, of_kind, ())
        candidates += more
    phase = lifecycle.phase_of(spec, SITES, parent, orphaning)
    return Snapshot(spec, owner, phase, 0, children=children, candidates=candidates, orphaning=orphaning)


def answered(decision, answers=None):
    """`answers` has, for each type of question, its answer or a function that gives it."""
    answers = {FindCached: None, Checkpoint: None, CheckView: None, **(answers or {})}
    answers[Independent] = lambda question: [answered(each, answers) for each in question.decisions]
    try:
        question = next(decision)
        while True:
            answer = answers[type(question)]
            try:
                answer = answer(question) if callable(answer) else answer
            except Error as error:
                question = decision.throw(error)
            else:
                question = decision.send(answer)
    except StopIteration as done:
        return done.value


def claimed(seen, answers=None):
    return answered(lifecycle.plan_claims(seen), answers)


def reply_of(spec, *children, **fields):
    returned = [ReturnedChild(jsontext.digest(each), each) for each in children]
    return spec.type.REPLY.model_validate({spec.type.WORDS.children: returned, **fields})


def planned(seen, *children, answers=None, known=None, **fields):
    if known:
        seen = seen._replace(cache=ChildCache(in_sync=known))
    return answered(plan_sync(seen, [reply_of(seen.controller, *children, **fields)]), answers)


def config(name, namespace="shop", **data):
    return body(name=name, meta={"namespace": namespace}, data=data)


def steps(plan):
    return [_worded(step) for step in plan.steps]


def _worded(step):
    match step:
        case MetadataEdit(add_finalizer=str(finalizer)):
            return f"add {finalizer.partition('/')[2]}"
        case MetadataEdit(remove_finalizers=(finalizer, *_)):
            return f"remove {finalizer.partition('/')[2]}"
        case MetadataEdit():
            return "edit metadata"
        case StatusEdit():
            return f"status {step.synced.reason}" if step.synced else "status"
        case DeletionReservation():
            return f"admit {len(step.deletions)}"
        case OptionalCreate():
            return "create marker"
    write = step.write() if isinstance(step, CheckedDeletion) else step
    is_revision = write.resource.kind == "ControllerRevision"
    return f"{write.action} {'revision' if is_revision else write.key[1]}"
