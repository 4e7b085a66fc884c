"""What every source of credentials produces, and the steps that the sources share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

import yaml

from metacontroller.kube.credentials.library import ConfigException
from metacontroller.model.errors import InputError

REREAD_SECONDS = 30
"""How soon a rotated token file or certificate is in use."""
_FAILURES = (
    ConfigException,
    yaml.YAMLError,
    OSError,
    # These come of a file that has the wrong shape.
    AttributeError,
    KeyError,
    TypeError,
    ValueError,
)

Headers = list[tuple[str, str]]


class Access(NamedTuple):
    """Everything that a request needs in order to reach the server and be recognised."""

    server: str
    headers: Headers
    renew_at: float
    """When to load the credentials again, on the monotonic clock."""
    authorities: bytes | None = None
    """The certificates to trust, in PEM. Without them, the system's."""
    identity: bytes | None = None
    """A client certificate and its key, in PEM."""
    verify: bool = True
    server_name: str | None = None
    proxy: str | None = None

    def with_headers(self, headers: Headers) -> "Access":
        """The same access, with these headers as well."""
        return self._replace(headers=self.headers + headers)


class Source(Protocol):
    """Where credentials come from: a kubeconfig, or the Pod's ServiceAccount."""

    namespace: str
    """The Pod's namespace, else the context's."""

    async def load(self) -> Access:
        """Produce the current credentials, or raise InputError."""


@contextmanager
def blaming(source: str) -> Iterator[None]:
    """Turn whatever goes wrong in the block into an InputError that names the source."""
    try:
        yield
    except _FAILURES as error:
        cause = f"it lacks the field {error}" if isinstance(error, KeyError) else str(error)
        one_line = " ".join(cause.split())
        raise InputError(f"cannot use {source}: {one_line}") from None


def bearer(token: str) -> Headers:
    """The header that presents a token."""
    return [("Authorization", f"Bearer {token.strip()}")]


def read_token(file: Path) -> str:
    """Read a token file. In mid-rotation it may be empty, which must not make us the anonymous user."""
    token = file.read_text().strip()
    if not token:
        raise ValueError(f"the token file {file} is empty")
    return token
