"""A webhook's address, timeout, decoding mode and connection settings."""

import pytest

from metacontroller.model.webhooks import EndpointConfig, Hook, Webhook

SERVICE = {"name": "hook", "namespace": "shop"}
SECRET = {"name": "login", "namespace": "shop"}


def endpoint(host):
    return EndpointConfig.model_validate({"host": host, "caBundle": {"inline": host}})


@pytest.mark.parametrize(
    ("fields", "address"),
    [
        ({"url": "http://a/b", "service": SERVICE, "path": "/c"}, "http://a/b"),
        ({"service": SERVICE, "path": "/sync"}, "http://hook.shop:80/sync"),
        ({"service": SERVICE | {"port": 8443, "protocol": "https"}, "path": "/"}, "https://hook.shop:8443/"),
    ],
)
def test_the_url_wins_over_service_and_path(fields, address):
    assert Webhook.model_validate(fields).address == address


@pytest.mark.parametrize(("timeout", "seconds"), [(None, 10), ("0s", 10), ("-1s", 10), ("1m30s", 90)])
def test_a_timeout_that_is_not_positive_means_ten_seconds(timeout, seconds):
    fields = {"timeout": timeout} if timeout else {}
    assert Webhook(url="http://a", **fields).timeout_seconds == seconds


@pytest.mark.parametrize(
    ("version", "mode", "strict"),
    [("v1", None, False), ("v2", None, True), ("v1", "strict", True), ("v2", "loose", False)],
)
def test_an_explicit_decoding_mode_wins_over_the_version(version, mode, strict):
    webhook = {"url": "http://a", "responseUnMarshallMode": mode}
    assert Hook.model_validate({"version": version, "webhook": webhook}).strict is strict


@pytest.mark.parametrize(
    ("host", "url", "applies"),
    [
        ("hook.shop", "https://HOOK.shop/sync", True),
        ("Hook.Shop", "https://hook.shop:443/sync", True),
        ("hook.shop:443", "https://hook.shop/sync", True),
        ("hook.shop:80", "http://hook.shop/sync", True),
        ("hook.shop:8443", "https://hook.shop:8443/sync", True),
        ("hook.shop", "https://hook.shop:8443/sync", False),
        ("hook.shop", "https://hook.shop:80/sync", False),
        ("hook.shop:443", "http://hook.shop/sync", False),
        ("shop", "https://hook.shop/sync", False),
    ],
)
def test_an_endpoint_config_applies_to_its_host_and_port_only(host, url, applies):
    assert (Webhook(url=url).connection([endpoint(host)]).ca_bundle is not None) is applies


def test_the_first_matching_endpoint_config_applies():
    endpoints = [endpoint("other"), endpoint("hook.shop:80"), endpoint("hook.shop")]
    assert Webhook(service=SERVICE, path="/").connection(endpoints) is endpoints[1]


@pytest.mark.parametrize(
    "own",
    [
        {"caBundle": {"inline": "own"}},
        {"clientTLS": {"secretRef": SECRET}},
        {"authorization": {"secretRef": SECRET | {"key": "token"}}},
        {"basicAuth": {"secretRef": SECRET}},
    ],
)
def test_any_connection_field_on_the_webhook_sets_endpoint_configs_aside(own):
    webhook = Webhook.model_validate({"url": "https://hook.shop", **own})
    assert webhook.connection([endpoint("hook.shop")]) is webhook


@pytest.mark.parametrize(
    ("fields", "names"),
    [
        ({"service": SERVICE}, {"hook.shop": "hook.shop.svc"}),
        ({"service": SERVICE | {"namespace": "shop.svc"}}, {}),
        ({"service": SERVICE | {"namespace": "shop.svc.cluster.local"}}, {}),
        ({"service": SERVICE, "url": "http://hook.shop/sync"}, {}),
    ],
)
def test_a_service_is_looked_up_under_svc(fields, names):
    assert Webhook(path="/sync", **fields).dns_names == names
