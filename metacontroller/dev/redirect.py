"""Points a controller's hooks at the local process, so that the deployed YAML runs unchanged."""

from copy import deepcopy
from urllib.parse import urlsplit

from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig
from metacontroller.plan.types import parse_spec


def redirected(controller: Object, port: int) -> Object:
    """Return a copy of a controller whose hooks, including its canary's, are called on this local port.

    Paths and Authorization headers are kept. TLS settings are removed, because the local hook speaks plain
    HTTP.
    """
    parsed = parse_spec(controller["kind"], controller["spec"])
    result = deepcopy(controller)
    result["spec"].pop("endpointConfigs", None)
    for path, hook in parsed.all_hooks().items():
        assert hook.webhook
        webhook = dig(result, "spec", *path, "webhook")
        for field in ("service", "path", "caBundle", "clientTLS"):
            webhook.pop(field, None)
        address = urlsplit(hook.webhook.address)
        webhook["url"] = address._replace(scheme="http", netloc=f"127.0.0.1:{port}").geturl()
        connection = hook.webhook.connection(parsed.endpoint_configs)
        webhook |= connection.model_dump(
            include={"authorization", "basic_auth"}, by_alias=True, exclude_none=True
        )
    return result
