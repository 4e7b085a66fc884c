"""DecoratorController: attachments carry the controller's name, and the parent is someone else's."""

from metacontroller.model import names, selectors
from metacontroller.model.objects import Entry
from metacontroller.model.rules import ParentRule, Target
from metacontroller.model.specs import DecoratorSpec
from metacontroller.plan.family import Claim
from metacontroller.plan.parent import MetadataEdit
from metacontroller.protocol.replies import DecoratorReply, Reply
from metacontroller.protocol.requests import Vocabulary
from metacontroller.reconcile.contract import Kind, Selection


class Decorator(Kind):
    SPEC = DecoratorSpec
    WORDS = Vocabulary("object", "attachments")
    REPLY = DecoratorReply
    PARENT_FIRST = True

    def claim(self, parent: Entry) -> Claim:
        return Claim(marker=self.name)

    def may_own(self, child: Entry) -> bool:
        return child.notes.get(names.DECORATOR) == self.name

    def selection(self, rule: ParentRule) -> Selection:
        assert isinstance(rule, Target)
        return super().selection(rule)._replace(annotations=selectors.compiled(rule.annotation_selector))

    def edit(self, reply: Reply) -> MetadataEdit:
        assert isinstance(reply, DecoratorReply)
        return MetadataEdit("the hook returned them", reply.labels or {}, reply.annotations or {})
