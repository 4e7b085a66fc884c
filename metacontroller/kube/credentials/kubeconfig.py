"""Turns a kubeconfig's cluster and user into credentials."""

from types import SimpleNamespace
from urllib.parse import quote

from metacontroller.kube.credentials import access, exec_plugin, oidc, service_account
from metacontroller.kube.credentials.access import Access, Headers
from metacontroller.kube.credentials.files import Context, Entry
from metacontroller.kube.credentials.library import KubeConfigLoader
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig
from metacontroller.runtime import logs
from metacontroller.runtime.clock import Clock

_AUTH_PROVIDERS = ("oidc", "gcp")


class Kubeconfig:
    """Loads the credentials of one context.

    The kubeconfig itself is read only once, so that switching context for kubectl never moves a running
    daemon. The files that it points to are read again at each `load`.
    """

    def __init__(self, label: str, context: Context, clock: Clock) -> None:
        self.namespace = service_account.pod_namespace() or context.namespace or "default"
        self._label = label
        self._cluster = context.cluster
        self._user = context.user
        self._clock = clock
        provider = dig(context.user.fields, "auth-provider", "name")
        if provider and provider not in _AUTH_PROVIDERS:
            raise ValueError(f"the auth-provider {provider} is not supported; use an exec plugin")

    async def load(self) -> Access:
        """Read the user's files or run its plugin, whichever the kubeconfig asks for."""
        with access.blaming(self._label):
            anonymous = Access(
                server=_server_url(self._cluster.fields["server"]),
                headers=_impersonation(self._user.fields),
                renew_at=self._clock.now() + access.REREAD_SECONDS,
                proxy=self._cluster.fields.get("proxy-url"),
            )
            if anonymous.server.startswith("https:"):
                return await self._authenticated(anonymous)
        if self._user.fields:
            logs.once("no credentials are sent to a server without https", server=anonymous.server)
        return anonymous

    async def _authenticated(self, anonymous: Access) -> Access:
        cluster = self._cluster
        secured = anonymous._replace(
            authorities=cluster.pem("certificate-authority"),
            identity=_identity(self._user),
            verify=not cluster.fields.get("insecure-skip-tls-verify"),
            server_name=cluster.fields.get("tls-server-name"),
        )
        authorization = await _authorization(self._user, self._clock)
        # As in client-go, any other credential turns the plugin off.
        if "exec" in self._user.fields and not authorization and not secured.identity:
            return await exec_plugin.authenticate(secured, self._user, cluster, self._clock)
        return secured.with_headers(authorization)


def _server_url(server: str) -> str:
    scheme, _, address = server.strip().rpartition("://")
    return f"{scheme.lower() or 'http'}://{address.rstrip('/')}"


def _identity(user: Entry) -> bytes | None:
    certificate = user.pem("client-certificate")
    if not certificate:
        return None
    return certificate + b"\n" + (user.pem("client-key") or b"")


async def _authorization(user: Entry, clock: Clock) -> Headers:
    """The Authorization header, if the user has a token, a password or an auth-provider."""
    if dig(user.fields, "auth-provider", "name") == "oidc":
        provider = Entry(user.fields["auth-provider"]["config"], user.folder)
        return access.bearer(await oidc.id_token(provider, clock))
    if "tokenFile" in user.fields:
        try:
            return access.bearer(access.read_token(user.folder / user.fields["tokenFile"]))
        except (OSError, ValueError):
            # As in client-go, fall back to the inline token if the file cannot be read.
            if "token" not in user.fields:
                raise
    credentials: Object = {
        field: user.fields[field] for field in ("token", "auth-provider", "username") if field in user.fields
    }
    credentials["password"] = user.fields.get("password", "")
    # Pass only these fields to the library, because it would copy certificates and keys to temporary files.
    config = {
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": {"server": "unused"}}],
        "users": [{"name": "only", "user": credentials}],
    }
    configuration = SimpleNamespace(api_key={})
    await KubeConfigLoader(config, active_context="only").load_and_set(configuration)
    return [("Authorization", " ".join(value.split())) for value in configuration.api_key.values()]


def _impersonation(user: Object) -> Headers:
    wanted = {
        "User": [user.get("as")],
        "Uid": [user.get("as-uid")],
        "Group": user.get("as-groups", []),
    }
    for key, values in user.get("as-user-extra", {}).items():
        wanted[f"Extra-{quote(key, safe='')}"] = values
    return [(f"Impersonate-{name}", value) for name, values in wanted.items() for value in values if value]
