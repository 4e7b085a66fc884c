"""A hook's CA bundle, client certificate and Authorization header, kept current as they rotate."""

import base64
import ssl
from collections.abc import Callable
from typing import NamedTuple

from metacontroller.kube.informer import Informer
from metacontroller.model.errors import InvalidSpec
from metacontroller.model.objects import CONFIG_MAPS, SECRETS, Key, Resource
from metacontroller.model.webhooks import Connection, Reference
from metacontroller.runtime import network


class Presented(NamedTuple):
    authorities: bytes | None
    identity: bytes | None
    authorization: str | None
    secrets: tuple[str, ...]
    """What must not be quoted, should the hook repeat it."""

    def tls(self, *, trusted: bool) -> ssl.SSLContext:
        return network.tls_context(self.authorities, self.identity if trusted else None)


class Credentials:
    def __init__(
        self, hook: str, connection: Connection, follow: Callable[[Resource, Key], Informer]
    ) -> None:
        self._hook, self._connection = hook, connection
        bundle = connection.ca_bundle
        holders = (bundle, connection.client_tls, connection.authorization, connection.basic_auth)
        wanted = [(SECRETS, holder.secret_ref) for holder in holders if holder]
        wanted.append((CONFIG_MAPS, bundle.config_map_ref if bundle else None))
        keys = {(resource, (ref.namespace, ref.name)) for resource, ref in wanted if ref}
        self._informers = {(resource, key): follow(resource, key) for resource, key in keys}
        self._cached: tuple[object, Presented] | None = None

    def current(self) -> Presented:
        entries = [informer.cache.objects.get(key) for (_, key), informer in self._informers.items()]
        if self._cached is None or self._cached[0] != entries:
            try:
                self._cached = entries, self._read()
            except ValueError as error:
                raise InvalidSpec(f"the {self._hook} hook's connection settings: {error}") from None
        return self._cached[1]

    @property
    def secrets(self) -> tuple[str, ...]:
        return self._cached[1].secrets if self._cached else ()

    def _read(self) -> Presented:
        identity = None
        if tls := self._connection.client_tls:
            parts = (self._value(SECRETS, tls.secret_ref, key) for key in (tls.cert_key, tls.private_key_key))
            identity = b"\n".join(parts)
        presented = Presented(self._authorities(), identity, *self._authorization())
        for field, pem in (("caBundle", presented.authorities), ("clientTLS", identity)):
            try:
                if pem:
                    presented.tls(trusted=field == "clientTLS")
            except (ssl.SSLError, ValueError):
                raise ValueError(
                    f"{field} does not hold valid PEM, or its key is not the certificate's"
                ) from None
        return presented

    def _authorities(self) -> bytes | None:
        bundle = self._connection.ca_bundle
        if bundle is None:
            return None
        if bundle.secret_ref:
            return self._value(SECRETS, bundle.secret_ref, bundle.secret_ref.key)
        if bundle.config_map_ref:
            return self._value(CONFIG_MAPS, bundle.config_map_ref, bundle.config_map_ref.key)
        return (bundle.inline or "").encode()

    def _authorization(self) -> tuple[str | None, tuple[str, ...]]:
        if bearer := self._connection.authorization:
            token = self._value(SECRETS, bearer.secret_ref, bearer.secret_ref.key).decode(errors="replace")
            if not f"{bearer.type} {token}".isprintable():
                raise ValueError(f"the token in Secret {bearer.secret_ref.name} must be one line of text")
            return f"{bearer.type} {token}", (token,)
        if basic := self._connection.basic_auth:
            username = self._value(SECRETS, basic.secret_ref, basic.username_key, may_be_empty=True)
            password = self._value(SECRETS, basic.secret_ref, basic.password_key, may_be_empty=True)
            if b":" in username:
                raise ValueError(f"the username in Secret {basic.secret_ref.name} must not contain a colon")
            token = base64.b64encode(username + b":" + password).decode()
            return f"Basic {token}", (token, password.decode(errors="replace"))
        return None, ()

    def _value(self, resource: Resource, ref: Reference, field: str, may_be_empty: bool = False) -> bytes:
        key = ref.namespace, ref.name
        obj = self._informers[resource, key].cache.objects.get(key)
        if obj is None:
            raise ValueError(f"{resource.describe(key)} does not exist; create it")
        body = obj.decode()
        data = (body.get("binaryData") or {}) | (body.get("data") or {})
        if field not in data:
            raise ValueError(f"{resource.describe(key)} has no key {field}, only {sorted(data)}")
        plain = resource is CONFIG_MAPS and field in (body.get("data") or ())
        value: bytes = (data[field].encode() if plain else base64.b64decode(data[field] or "")).strip()
        if not value and not may_be_empty:
            raise ValueError(f"the key {field} of {resource.describe(key)} is empty")
        return value
