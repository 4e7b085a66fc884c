"""The oidc auth-provider of a kubeconfig, which v4 supports.

kubernetes-asyncio has one too, but it sends the refresh token without verifying the issuer's certificate.
"""

import base64
import json
import math

import aiohttp
from yarl import URL

from metacontroller.kube.credentials.access import REREAD_SECONDS
from metacontroller.kube.credentials.files import Entry
from metacontroller.model.jsontext import Object
from metacontroller.runtime import network
from metacontroller.runtime.clock import Clock

_TIMEOUT = aiohttp.ClientTimeout(total=30)


async def id_token(provider: Entry, clock: Clock) -> str:
    """Return the provider's ID token, refreshing it first if it expires soon.

    New tokens are stored in `provider` only, and are not written back to the kubeconfig.
    """
    config = provider.fields
    seconds_left = _expiry(config.get("id-token")) - clock.unix_time()
    can_refresh = bool(config.get("refresh-token"))
    if seconds_left <= 0 and not can_refresh:
        raise ValueError("its oidc id-token is missing or has expired, and it has no refresh-token")
    if seconds_left < 2 * REREAD_SECONDS and can_refresh:
        tokens = await _refresh(provider)
        config["refresh-token"] = tokens.get("refresh_token") or config["refresh-token"]
        config["id-token"] = tokens["id_token"]
    return str(config["id-token"])


def _expiry(token: str | None) -> float:
    if not token:
        return -math.inf
    try:
        _, payload, _ = token.split(".")
        claims = json.loads(base64.urlsafe_b64decode(payload + "=="))
    except ValueError:
        raise ValueError("its oidc id-token is not a JSON Web Token") from None
    return float(claims.get("exp", math.inf))


async def _refresh(provider: Entry) -> Object:
    config = provider.fields
    issuer = config["idp-issuer-url"].rstrip("/")
    tls = network.tls_context(provider.pem("idp-certificate-authority"), None)
    client = f"{config['client-id']}:{config.get('client-secret', '')}"
    headers = {"Authorization": f"Basic {base64.b64encode(client.encode()).decode()}"}
    form = {
        "grant_type": "refresh_token",
        "refresh_token": config["refresh-token"],
        "client_id": config["client-id"],
    }
    try:
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=tls),
            proxy=network.proxy_for(URL(issuer)),
            timeout=_TIMEOUT,
            raise_for_status=True,
        ) as http:
            async with http.get(f"{issuer}/.well-known/openid-configuration") as response:
                endpoints = json.loads(await response.read())
            async with http.post(endpoints["token_endpoint"], data=form, headers=headers) as response:
                return dict(json.loads(await response.read()))
    except (aiohttp.ClientError, TimeoutError) as error:
        cause = network.cause_of(error) or "it did not answer in time"
        raise ValueError(f"cannot refresh its oidc id-token at {issuer}: {cause}") from None
