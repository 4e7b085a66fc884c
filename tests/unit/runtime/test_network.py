"""The environment chooses a proxy as it does for a Go program. Nothing here connects."""

import os

import pytest
from yarl import URL

from metacontroller.runtime.network import proxy_for

PROXY = "http://proxy.test:3128"


@pytest.fixture(autouse=True)
def one_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HTTP_PROXY", PROXY)


def test_each_scheme_has_its_own_proxy_which_may_be_a_bare_address(monkeypatch):
    assert (proxy_for(URL("http://hook.test")), proxy_for(URL("https://hook.test"))) == (PROXY, None)
    monkeypatch.setenv("https_proxy", "secure.test:1")
    assert proxy_for(URL("https://hook.test")) == "http://secure.test:1"


@pytest.mark.parametrize(
    ("no_proxy", "host", "direct"),
    [
        ("", "localhost:8080", True),
        ("", "127.0.0.2", True),
        ("", "[::1]", True),
        ("*", "hook.test", True),
        ("other.test,*", "hook.test", True),
        ("other.test, HOOK.test", "hook.test", True),
        ("shop.test", "hook.shop.test", True),
        (".shop.test", "hook.shop.test", True),
        ("*.shop.test", "hook.shop.test", True),
        ("shop.test", "workshop.test", False),
        ("hook.test:80", "hook.test", True),
        ("hook.test:80", "hook.test:8080", False),
        ("192.0.2.1", "192.0.2.1:8080", True),
        ("hook.test, 192.0.2.0/24", "192.0.2.7", True),
        ("192.0.2.0/24", "198.51.100.7", False),
        ("2001:db8::/32", "[2001:db8::1]", True),
    ],
)
def test_loopback_and_what_no_proxy_names_go_direct(monkeypatch, no_proxy, host, direct):
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_for(URL(f"http://{host}/sync")) == (None if direct else PROXY)
