"""CompositeController: a parent's children are those that its selector matches, and its status is ours."""

from collections.abc import Sequence

from metacontroller.model import names
from metacontroller.model.errors import SyncError
from metacontroller.model.objects import Entry, Resource, dig
from metacontroller.model.schema import validate
from metacontroller.model.selectors import LabelSelector, Selector
from metacontroller.model.specs import CompositeSpec
from metacontroller.plan.family import Claim
from metacontroller.protocol.replies import CompositeReply
from metacontroller.protocol.requests import Vocabulary
from metacontroller.reconcile.contract import Kind


class Composite(Kind):
    SPEC = CompositeSpec
    WORDS = Vocabulary("parent", "children")
    REPLY = CompositeReply
    PARENT_FIRST = False
    spec: CompositeSpec

    def claim(self, parent: Entry) -> Claim:
        if self.spec.generate_selector:
            labels = {names.CONTROLLER_UID: parent.uid}
            return Claim(Selector.of(labels), labels)
        written = dig(parent.decode(), "spec", "selector") or {}
        selector = validate(LabelSelector, written, SyncError, at="spec.selector").compiled()
        if selector.requirements:
            return Claim(selector)
        if written.keys() - {"matchLabels", "matchExpressions"}:
            raise SyncError(
                "spec.selector is a flat map, as a Service's is, and not matchLabels or matchExpressions, so"
                " it cannot select children; set generateSelector: true, or use a DecoratorController"
            )
        raise SyncError(
            "spec.selector is missing or empty, and would select everything;"
            " set spec.selector.matchLabels, or generateSelector: true on the controller"
        )

    def owns_status(self, resource: Resource) -> bool:
        return resource.has_status and not resource.built_in

    @property
    def revision_paths(self) -> Sequence[str]:
        if not any(rule.method.rolling for rule in self.spec.child_resources):
            return ()
        history = self.spec.parent_resource.revision_history
        return (history and history.field_paths) or ("spec",)

    @property
    def synced_condition(self) -> bool:
        return self.spec.parent_resource.synced_condition
