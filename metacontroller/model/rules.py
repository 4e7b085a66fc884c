"""The part of a controller's spec that names its parents and children, and how each kind is treated."""

from enum import StrEnum
from typing import Literal, Self

from pydantic import model_validator

from metacontroller.model.objects import group_of
from metacontroller.model.schema import Model
from metacontroller.model.selectors import AnnotationSelector, LabelSelector


class Method(StrEnum):
    ON_DELETE = "OnDelete"
    RECREATE = "Recreate"
    IN_PLACE = "InPlace"
    ROLLING_RECREATE = "RollingRecreate"
    ROLLING_IN_PLACE = "RollingInPlace"

    @property
    def in_place(self) -> bool:
        return self in (Method.IN_PLACE, Method.ROLLING_IN_PLACE)

    @property
    def rolling(self) -> bool:
        return self in (Method.ROLLING_RECREATE, Method.ROLLING_IN_PLACE)


class Rule(Model):
    api_version: str
    """The group and version, such as v1 or apps/v1."""
    resource: str
    """The lowercase plural, such as deployments."""


class ParentRule(Rule):
    label_selector: LabelSelector | None = None
    """Only objects with these labels are parents."""
    ignore_status_changes: bool = False
    """A change to only a parent's status does not sync it."""


class RevisionHistory(Model):
    field_paths: list[str] = []
    """The dot-separated fields of the parent whose changes are rolled out. The default is spec."""


class ParentResource(ParentRule):
    revision_history: RevisionHistory | None = None
    """What counts as a new revision in a rolling update."""
    synced_condition: bool = False
    """Keep a Synced condition on parents, and advance observedGeneration only if every write succeeded."""


class Target(ParentRule):
    annotation_selector: AnnotationSelector | None = None
    """Only objects with these annotations are parents."""


class ConditionCheck(Model):
    type: str
    """The condition that must be present."""
    status: str | None = None
    """The status that it must have."""
    reason: str | None = None
    """The reason that it must have."""


class StatusChecks(Model):
    conditions: list[ConditionCheck] = []
    """Conditions that every updated child must show."""


class UpdateStrategy(Model):
    method: Method = Method.ON_DELETE
    """What to do when a child differs from what the hook returned."""
    on_immutable_change: Literal["Fail", "Recreate", "RecreateKeepPods"] = "Fail"
    """What to do when the server refuses an in-place update because a field is immutable."""


class RollingUpdateStrategy(UpdateStrategy):
    status_checks: StatusChecks | None = None
    """What a rolling update waits for before it moves the next child."""


class Outside(Model):
    namespace_selector: LabelSelector | None = None
    """Children may be in the namespaces with these labels."""
    cluster_scoped: bool = False
    """Children may be cluster-scoped."""


class ChildRule(Rule):
    update_strategy: UpdateStrategy = UpdateStrategy.model_construct()
    """How children of this kind are updated."""
    adoption_policy: Literal["Never", "IfAnnotated", "IfUnowned"] = "Never"
    """Whether to take over an object with no controlling owner when the hook returns its name."""
    deletion_policy: Literal["Delete", "Retain"] = "Delete"
    """Retain: such a child is never deleted, and outlives its parent."""
    optional: bool = False
    """The kind may be absent from the cluster. It is left out of requests until it appears."""
    ignore_status_changes: bool = False
    """A change to only a child's status does not sync the parent."""
    outside: Outside | None = None
    """Lets a namespaced parent have children of this kind in other namespaces or at cluster scope."""

    @property
    def method(self) -> Method:
        return self.update_strategy.method

    @property
    def retained(self) -> bool:
        return self.deletion_policy == "Retain"

    @property
    def checks(self) -> list[ConditionCheck]:
        return []

    @model_validator(mode="after")
    def _keeps_pods_of_a_set(self) -> Self:
        is_set = (group_of(self.api_version), self.resource) == ("apps", "statefulsets")
        if self.update_strategy.on_immutable_change == "RecreateKeepPods" and not is_set:
            raise ValueError(
                "onImmutableChange: RecreateKeepPods is only for statefulsets; use Recreate or Fail"
            )
        return self


class ChildResource(ChildRule):
    update_strategy: RollingUpdateStrategy = RollingUpdateStrategy.model_construct()
    """How children of this kind are updated."""

    @property
    def checks(self) -> list[ConditionCheck]:
        checks = self.update_strategy.status_checks
        return checks.conditions if checks else []
