"""Answers the API server's AdmissionReviews and ConversionReviews."""

import asyncio
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Raw

from metacontroller.model import jsontext, objects, selectors
from metacontroller.model.errors import Error, HookFailed
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource
from metacontroller.model.specs import CompositeSpec
from metacontroller.protocol.replies import ValidateReply
from metacontroller.runtime import redaction
from metacontroller.runtime.logs import log
from metacontroller.runtime.text import printable
from metacontroller.webhook.conversion import Converter
from metacontroller.webhook.registration import Identity, timeout_seconds
from metacontroller.webhook.served import Hooks
from metacontroller.webhook.validation import needs_validation

CONVERSION_SECONDS = 29
"""The API server waits 30 s for a conversion."""
_MAX_MESSAGES = 50
_MAX_MESSAGE_LENGTH = 1000
_NULL = Raw(b"null")


class AdmissionRequest(msgspec.Struct, rename="camel"):
    """The fields of an AdmissionReview's request that we use."""

    uid: str
    object: Raw
    user_info: dict[str, Any]
    old_object: Raw = _NULL
    resource: dict[str, str] = {}
    """The group, version and resource of the object."""


class ConversionRequest(msgspec.Struct, rename={"api_version": "desiredAPIVersion"}):
    """A ConversionReview's request."""

    uid: str
    api_version: str
    objects: list[Raw]


class _AdmissionReview(msgspec.Struct):
    request: AdmissionRequest


class _ConversionReview(msgspec.Struct):
    request: ConversionRequest


def admission_request(body: bytes) -> AdmissionRequest:
    """Parse an AdmissionReview. Raises DecodeError if it is something else."""
    return msgspec.json.decode(body, type=_AdmissionReview).request


def conversion_request(body: bytes) -> ConversionRequest:
    """Parse a ConversionReview. Raises DecodeError if it is something else."""
    return msgspec.json.decode(body, type=_ConversionReview).request


def admission_review(request: AdmissionRequest, response: Object) -> bytes:
    """The AdmissionReview that carries a response."""
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    return jsontext.encode(review | {"response": {"uid": request.uid, **response}})


def conversion_review(request: ConversionRequest, response: Object) -> bytes:
    """The ConversionReview that carries a response."""
    review = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview"}
    return jsontext.encode(review | {"response": {"uid": request.uid, **response}})


async def admit(request: AdmissionRequest, name: str, hooks: Hooks, daemon: Identity) -> tuple[str, Object]:
    """Decide on one write of a parent. Returns the result for the metrics, and the response."""
    spec, validator = hooks.spec, hooks.validator
    assert spec.hooks and spec.hooks.validate_ and validator
    sent = [request.object] if request.old_object == _NULL else [request.object, request.old_object]
    parent, old = _parent_and_old(spec, sent)
    # After an edit of parentResource, the registration names the former resource until it is written again.
    is_parent = f"{request.resource.get('resource')}.{request.resource.get('group')}" == spec.definition_name
    by_daemon = daemon.is_user(str(request.user_info.get("username")))
    is_selected = selectors.compiled(spec.parent_resource.label_selector).matches(parent.labels)
    if not (is_parent and is_selected) or not needs_validation(parent, old, by_daemon=by_daemon):
        return "skipped", {"allowed": True}
    with redaction.Scope():
        seconds = timeout_seconds(spec) - 1
        try:
            if isinstance(validator, Error):
                raise validator.with_traceback(None)
            async with asyncio.timeout(seconds):
                wanted = spec.parent_resource.api_version
                if parent.decode().get("apiVersion") != wanted:
                    parent, old = _parent_and_old(spec, await _converter(hooks).convert(sent, wanted))
                reply = await validator.judge(parent, old, request.user_info)
        except TimeoutError:
            cause = f"there was no answer within {seconds} s"
        except Error as error:
            cause = str(error)
        else:
            return "refused" if reply.errors else "admitted", _verdict(reply)
        log.warning("validation failed", controller=_label(name), object=parent.name, error=cause)
        message = shown(f"CompositeController {name} could not validate it: {cause}")
    if spec.hooks.validate_.failure_policy == "Ignore":
        return "failed", {"allowed": True, "warnings": [message]}
    status = {"code": 500, "reason": "InternalError", "message": message}
    return "failed", {"allowed": False, "status": status}


async def convert(request: ConversionRequest, name: str, converter: Converter | Error) -> tuple[str, Object]:
    """Convert the objects of one request. Returns the result for the metrics, and the response."""
    with redaction.Scope():
        try:
            if isinstance(converter, Error):
                raise HookFailed(str(converter))
            async with asyncio.timeout(CONVERSION_SECONDS):
                converted = await converter.convert(request.objects, request.api_version)
        except TimeoutError:
            cause = f"{len(request.objects)} objects were not converted within {CONVERSION_SECONDS} s"
        except Error as error:
            cause = str(error)
        else:
            return "converted", {"result": {"status": "Success"}, "convertedObjects": converted}
        log.warning("conversion failed", controller=_label(name), error=cause)
        return "failed", conversion_failure(shown(f"CompositeController {name}: {cause}"))


def conversion_failure(message: str) -> Object:
    """The response to a request that cannot be converted."""
    return {"result": {"status": "Failure", "message": message}}


def shown(text: str) -> str:
    """Make a hook's text fit for a user's terminal and for a header, without Secret values."""
    return printable(" ".join(redaction.redact(text).split()))[:_MAX_MESSAGE_LENGTH]


def refusal(reply: ValidateReply) -> str:
    """The errors of a reply as one message."""
    errors = reply.errors or []
    listed = [shown(f"{error.field}: {error.message}".removeprefix(": ")) for error in errors[:_MAX_MESSAGES]]
    return "; ".join(listed + [f"and {len(errors) - len(listed)} more"] * (len(errors) > len(listed)))


def warnings(reply: ValidateReply) -> list[str]:
    """The warnings of a reply, as a user is shown them."""
    return [shown(warning) for warning in (reply.warnings or [])[:_MAX_MESSAGES]]


def _parent_and_old(spec: CompositeSpec, texts: Sequence[Raw]) -> tuple[CachedObject, CachedObject | None]:
    # A custom resource's objects always have their kind, so only the rule's names matter here.
    resource = Resource(spec.parent_resource.api_version, spec.parent_resource.resource, "", True)
    parent, *old = (objects.parse(resource, bytes(text)) for text in texts)
    return parent, old[0] if old else None


def _converter(hooks: Hooks) -> Converter:
    """The converter for a parent that was written in another version than the controller's."""
    if isinstance(hooks.converter, Converter):
        return hooks.converter
    version = hooks.spec.parent_resource.api_version
    raise HookFailed(str(hooks.converter or f"its webhook is not yet registered for {version}; try again"))


def _verdict(reply: ValidateReply) -> Object:
    response: Object = {"allowed": not reply.errors, "warnings": warnings(reply)}
    if reply.errors:
        response["status"] = {"code": 422, "message": refusal(reply)}
    return response


def _label(name: str) -> str:
    return f"{CompositeSpec.RESOURCE.kind}/{name}"
