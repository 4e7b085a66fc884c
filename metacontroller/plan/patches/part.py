"""One subresource of a patched object: who owns which of its fields, and the requests that change it.

Our field manager has up to two entries in managedFields for each subresource. The server maintains the Apply
entry, which lists the fields that the patch sets. We write the Update entry ourselves. It lists the
preexisting fields (`Part.found`): those of the patch's fields that existed before the patch and had no owner,
and so must stay when the patch is removed. The server treats that entry as a second owner, and drops a field
from it when someone else changes or removes the field.
"""

from typing import Any, NamedTuple

from metacontroller.model import jsontext, merge_patch, names
from metacontroller.model.errors import ApiError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource, with_metadata
from metacontroller.plan.core.questions import Answer, DryRun, NeedsServer
from metacontroller.plan.core.writes import ApplyOptions, Verb, Write
from metacontroller.plan.fields import paths
from metacontroller.plan.patches import field_sets
from metacontroller.plan.patches.field_sets import Field, FieldSet

_BOOKKEEPING = {"managedFields": None, "resourceVersion": None, "generation": None}


class Part(NamedTuple):
    """One version of an object, as one field manager writes it through one subresource."""

    resource: Resource
    obj: CachedObject
    live: Object
    """`obj`, decoded."""
    apply_options: ApplyOptions

    def applied(self, body: Object | None = None) -> FieldSet:
        """The fields that our apply owns, in the live object or in another version of it."""
        return field_sets.listed_in(self._our_entries(body or self.live, "Apply"))

    def found(self) -> FieldSet:
        """The fields that we have recorded as existing before the patch."""
        return field_sets.listed_in(self._our_entries(self.live, "Update"))

    def found_by_any_patch(self) -> FieldSet:
        """The fields that this parent or any other has recorded as existing before its patch."""
        return field_sets.listed_in(
            entry
            for entry in entries_of(self.live)
            if entry.get("operation") == "Update" and names.is_patch_manager(entry.get("manager", ""))
        )

    def held_by_others(self, body: Object | None = None) -> FieldSet:
        """The fields that any entry other than our Apply entry owns, with their containers."""
        body = body or self.live
        ours = self._our_entries(body, "Apply")
        others = (entry for entry in entries_of(body) if entry not in ours)
        return field_sets.with_containers(field_sets.listed_in(others))

    def apply_body(self, fields: Object, *, this_version: bool = False) -> Object:
        """The body that applies these fields. With `this_version`, it fails if the object has changed."""
        # With the UID, the server refuses to create the object again if it has just been deleted.
        metadata = {**fields.get("metadata", {}), "name": self.obj.name, "uid": self.obj.uid}
        if self.obj.namespace:
            metadata["namespace"] = self.obj.namespace
        if this_version:
            metadata["resourceVersion"] = self.obj.version
        resource = self.resource
        return {"apiVersion": resource.api_version, "kind": resource.kind, **fields, "metadata": metadata}

    def edit_body(self, edited: Object) -> Object:
        """The merge patch that turns this version of the object, and no other, into `edited`."""
        body = merge_patch.between(self.live, edited)
        preconditions = {"uid": self.obj.uid, "resourceVersion": self.obj.version}
        return {**body, "metadata": {**body.get("metadata", {}), **preconditions}}

    def dry_run(self, verb: Verb, body: Object) -> DryRun:
        """The question that asks what the server would store for an apply or a merge patch."""
        return DryRun(verb, self.resource, self.obj.key, body, self.apply_options)

    def try_value(self, field: Field, value: Any) -> NeedsServer[Answer]:
        """Ask what the server would store if one field had this value. A value of None removes the field."""
        answer = yield from self.dry_run(
            "patch", self.edit_body(field_sets.replaced(self.live, field, value))
        ).ask()
        return answer

    def is_unchanged(self, answer: Answer, field: Field = ()) -> bool:
        """Whether a dry run's answer leaves a field unchanged, or the whole object if no field is given."""
        return not isinstance(answer, ApiError) and jsontext.same(
            field_sets.lookup(content_of(answer), field), field_sets.lookup(content_of(self.live), field)
        )

    def write(self, verb: Verb, body: Object, answer: Answer, reason: str) -> Write:
        """The write for an apply or a merge patch. `answer` is the result of its dry run."""
        after = self.live if isinstance(answer, ApiError) else answer
        return Write(
            action="patch",
            verb=verb,
            resource=self.resource,
            key=self.obj.key,
            body=body,
            reason=reason,
            before=self.obj,
            paths=paths.between(content_of(self.live), content_of(after)),
            after=after,
            apply_options=self.apply_options,
        )

    def with_ownership(self, body: Object, *, applied: FieldSet, found: FieldSet) -> Object:
        """A version of the object in which our two entries list exactly these fields."""
        entries = entries_of(self.live)
        for operation, fields in (("Apply", applied), ("Update", found)):
            old = self._our_entries(self.live, operation)
            entries = [entry for entry in entries if entry not in old]
            if fields:
                entry = old[0] if old else self._new_entry(operation)
                entries.append({**entry, "fieldsV1": field_sets.encode(fields)})
        # The server treats an empty list as "leave managedFields unchanged". A list with one empty entry
        # clears them.
        return with_metadata(body, managedFields=entries or [{}])

    def write_ownership(self, *, applied: FieldSet, found: FieldSet, reason: str) -> Write:
        """The write that makes our two entries list exactly these fields, and changes no value."""
        return Write(
            action="patch",
            verb="patch",
            resource=self.resource,
            key=self.obj.key,
            body=self.edit_body(self.with_ownership(self.live, applied=applied, found=found)),
            reason=reason,
            before=self.obj,
            paths=(("metadata", "managedFields"),),
            after=self.live,
        )

    def _new_entry(self, operation: str) -> Object:
        entry = {
            "manager": self.apply_options.field_manager,
            "operation": operation,
            "apiVersion": self.resource.api_version,
            "fieldsType": "FieldsV1",
        }
        return entry | (
            {"subresource": self.apply_options.subresource} if self.apply_options.subresource else {}
        )

    def _our_entries(self, body: Object, operation: str) -> list[Object]:
        return [
            entry
            for entry in entries_of(body)
            if entry.get("manager") == self.apply_options.field_manager
            and entry.get("operation") == operation
            and entry.get("subresource", "") == self.apply_options.subresource
        ]


def entries_of(body: Object) -> list[Object]:
    """The entries of an object's managedFields."""
    return body["metadata"].get("managedFields") or []


def content_of(body: Object) -> Object:
    """An object without the metadata that every write changes."""
    return with_metadata(body, **_BOOKKEEPING)
