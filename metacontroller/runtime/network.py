"""What the API client and the hook client share: TLS from PEM in memory, and the choice of a proxy."""

import ipaddress
import os
import ssl
import sys
import tempfile
import urllib.request
from contextlib import suppress
from functools import lru_cache

from yarl import URL


@lru_cache(maxsize=64)
def tls_context(authorities: bytes | None, identity: bytes | None, verify: bool = True) -> ssl.SSLContext:
    """`identity` is a certificate followed by its key. Cached, since connections are pooled by context."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif authorities:
        context.load_verify_locations(cadata=authorities.decode("ascii", "ignore"))
    else:
        context.load_default_certs()
    # Go trusts any certificate in a bundle, be it a root or not.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if identity:
        # OpenSSL reads keys from paths only, and our Pod has no writable folder.
        if sys.platform == "linux":
            file = os.fdopen(os.memfd_create("identity"), "w+b")
        else:
            file = tempfile.TemporaryFile()  # noqa: SIM115
        with file:
            file.write(identity)
            file.seek(0)
            context.load_cert_chain(f"/dev/fd/{file.fileno()}", password="")
    return context


def proxy_for(url: URL) -> str | None:
    """The proxy that HTTP_PROXY, HTTPS_PROXY and NO_PROXY choose. As in Go, NO_PROXY may hold CIDR ranges."""
    proxies = urllib.request.getproxies_environment()
    proxy, host = proxies.get(url.scheme), url.host or ""
    if not proxy or host == "localhost" or urllib.request.proxy_bypass(f"{host}:{url.port}"):
        return None
    for exempt in ("127.0.0.0/8", "::1", *proxies.get("no", "").split(",")):
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(exempt.strip(), strict=False):
                return None
    return proxy if "://" in proxy else f"http://{proxy}"
