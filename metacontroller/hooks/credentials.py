"""A hook's CA bundle, client certificate and Authorization header, kept current as they rotate."""

import base64
import ssl
from collections.abc import Callable
from typing import NamedTuple

from metacontroller.kube.informer import Informer
from metacontroller.model.errors import InvalidSpec
from metacontroller.model.objects import CONFIG_MAPS, SECRETS, CachedObject, Key, Resource
from metacontroller.model.webhooks import Connection, Reference
from metacontroller.runtime import network


class CredentialValues(NamedTuple):
    """A hook's credentials, as read from the Secrets and ConfigMaps that its settings refer to."""

    authorities: bytes | None
    identity: bytes | None
    """The client certificate, followed by its key."""
    authorization: str | None
    secrets: tuple[str, ...]
    """The token and password, which must be redacted if the hook repeats them in a reply."""

    def tls(self, *, trusted: bool) -> ssl.SSLContext:
        """The TLS settings for a request. The client certificate goes only to a `trusted` address."""
        return network.tls_context(self.authorities, self.identity if trusted else None)


class Credentials:
    """Reads one hook's credentials from their Secrets and ConfigMaps, and again when those change."""

    def __init__(
        self, hook: str, connection: Connection, follow: Callable[[Resource, Key], Informer]
    ) -> None:
        """`follow` returns an informer for one Secret or ConfigMap."""
        self._hook = hook
        self._connection = connection
        self._informers = {(resource, key): follow(resource, key) for resource, key in _sources(connection)}
        self._values: CredentialValues | None = None
        self._read_from: list[CachedObject | None] = []

    def current(self) -> CredentialValues:
        """The values to use for a call now. Raises InvalidSpec if one is missing or unusable."""
        sources = [informer.cache.objects.get(key) for (_, key), informer in self._informers.items()]
        if self._values is None or sources != self._read_from:
            try:
                self._values = self._read()
            except ValueError as error:
                raise InvalidSpec(f"the {self._hook} hook's connection settings: {error}") from None
            self._read_from = sources
        return self._values

    @property
    def secrets(self) -> tuple[str, ...]:
        """The token or password last read, for redaction."""
        return self._values.secrets if self._values else ()

    def _read(self) -> CredentialValues:
        identity = self._identity()
        authorities = self._authorities()
        authorization, secrets = self._authorization()
        if authorities:
            _check_pem("caBundle", authorities, None)
        if identity:
            _check_pem("clientTLS", authorities, identity)
        return CredentialValues(authorities, identity, authorization, secrets)

    def _identity(self) -> bytes | None:
        tls = self._connection.client_tls
        if tls is None:
            return None
        certificate = self._value(SECRETS, tls.secret_ref, tls.cert_key)
        private_key = self._value(SECRETS, tls.secret_ref, tls.private_key_key)
        return certificate + b"\n" + private_key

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
        """The Authorization header, and the secret values in it."""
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
        informer = self._informers[resource, key]
        obj = informer.cache.objects.get(key)
        if obj is None and informer.failure:
            raise ValueError(str(informer.failure))
        if obj is None:
            raise ValueError(f"{resource.describe(key)} does not exist; create it")
        body = obj.decode()
        data = (body.get("binaryData") or {}) | (body.get("data") or {})
        if field not in data:
            raise ValueError(f"{resource.describe(key)} has no key {field}, only {sorted(data)}")
        is_text = resource is CONFIG_MAPS and field in (body.get("data") or ())
        value: bytes = data[field].encode() if is_text else base64.b64decode(data[field] or "")
        value = value.strip()
        if not value and not may_be_empty:
            raise ValueError(f"the key {field} of {resource.describe(key)} is empty")
        return value


def _sources(connection: Connection) -> set[tuple[Resource, Key]]:
    """The Secrets and ConfigMaps that the settings refer to."""
    bundle = connection.ca_bundle
    settings = (bundle, connection.client_tls, connection.authorization, connection.basic_auth)
    references = [(SECRETS, setting.secret_ref) for setting in settings if setting]
    if bundle:
        references.append((CONFIG_MAPS, bundle.config_map_ref))
    return {(resource, (ref.namespace, ref.name)) for resource, ref in references if ref}


def _check_pem(field: str, authorities: bytes | None, identity: bytes | None) -> None:
    try:
        network.tls_context(authorities, identity)
    except (ssl.SSLError, ValueError):
        raise ValueError(f"{field} does not hold valid PEM, or its key is not the certificate's") from None
