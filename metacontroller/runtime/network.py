"""What the API client and the hook client share: TLS from PEM in memory, and the choice of a proxy."""

import base64
import ipaddress
import os
import re
import ssl
import tempfile
import urllib.request
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import aiohttp
from yarl import URL

_LOOPBACK = ("localhost", "127.0.0.0/8", "::1")
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END CERTIFICATE-----")
_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)
_SYSTEM_FOLDERS = ("/etc/ssl/certs", "/etc/pki/tls/certs")


@lru_cache(maxsize=64)
def tls_context(authorities: bytes | None, identity: bytes | None, verify: bool = True) -> ssl.SSLContext:
    """Build a client's TLS settings from PEM in memory.

    Without `authorities`, the system's are trusted. `identity` is a client certificate followed by its key.
    The result is cached, since aiohttp pools connections by context.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif authorities:
        if not _trust(context, authorities):
            raise ssl.SSLError(ssl.SSL_ERROR_SSL, "the certificate authority holds no valid PEM certificate")
    else:
        _trust(context, _system_authorities())
    # Go trusts any certificate in a bundle, be it a root or not.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if identity:
        # OpenSSL reads keys from paths only, and our Pod has no writable folder. Not every Python has memfd.
        if hasattr(os, "memfd_create"):
            file = os.fdopen(os.memfd_create("identity"), "w+b")
        else:
            file = tempfile.TemporaryFile()  # noqa: SIM115
        with file:
            file.write(identity)
            file.seek(0)
            context.load_cert_chain(f"/dev/fd/{file.fileno()}", password="")
    return context


def _trust(context: ssl.SSLContext, pem: bytes) -> bool:
    """Trust each certificate in a text, and say if there was any. As in Go, a broken one spoils no other."""
    found = False
    for encoded in dict.fromkeys(_CERTIFICATE.findall(pem)):
        with suppress(ssl.SSLError, ValueError):
            context.load_verify_locations(cadata=base64.b64decode(encoded))
            found = True
    return found


def _system_authorities() -> bytes:
    """The PEM that the system trusts: one bundle, and every file in some folders.

    As in Go, a file counts whatever its name. OpenSSL would look only for names made from a hash, which a
    mounted ConfigMap does not have.
    """
    built_in = ssl.get_default_verify_paths()
    bundles = [built_in.openssl_cafile, *_SYSTEM_BUNDLES]
    if chosen := os.environ.get("SSL_CERT_FILE"):
        bundles = [chosen]
    folders = [built_in.openssl_capath, *_SYSTEM_FOLDERS]
    if chosen := os.environ.get("SSL_CERT_DIR"):
        folders = [folder for folder in chosen.split(":") if folder]

    readable = filter(None, (_contents(Path(bundle)) for bundle in bundles))
    texts = [next(readable, b"")]
    for folder in folders:
        with suppress(OSError):
            texts += [_contents(file) for file in Path(folder).iterdir()]
    return b"\n".join(texts)


def _contents(file: Path) -> bytes:
    """Nothing, if it is not a file that we can read."""
    try:
        return file.read_bytes() if file.is_file() else b""
    except OSError:
        return b""


def cause_of(error: Exception) -> str:
    """Say why a request failed. aiohttp's own texts would hold the whole URL, or a TLS context's repr."""
    if isinstance(error, aiohttp.ClientResponseError):
        return error.message
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return str(error.certificate_error)
    if isinstance(error, aiohttp.ClientConnectorError):
        return error.os_error.strerror or str(error.os_error)
    return str(error)


def detached(error: BaseException) -> BaseException:
    """The error without its frames. aiohttp's form a cycle, which would keep the request in memory."""
    link: BaseException | None = error
    while link:
        link.__traceback__ = None
        link = link.__cause__
    return error


def proxy_for(url: URL) -> str | None:
    """The proxy that the environment chooses. As in Go, NO_PROXY may hold CIDRs and wildcards."""
    proxies = urllib.request.getproxies_environment()
    proxy = proxies.get(url.scheme)
    if not proxy:
        return None
    no_proxy = [each.strip().lower() for each in proxies.get("no", "").split(",")]
    exemptions = [*_LOOPBACK, *filter(None, no_proxy)]
    if any(_exempts(pattern, url.host or "", url.port) for pattern in exemptions):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _exempts(pattern: str, host: str, port: int | None) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(pattern, strict=False)
    domain = pattern.removesuffix(f":{port}").lstrip("*.")
    return pattern == "*" or f".{host}".endswith(f".{domain}")
