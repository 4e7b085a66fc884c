"""What is sent for a URL. Nothing here connects."""

import pytest

from metacontroller.hooks.address import Address
from metacontroller.model.webhooks import Webhook

BASE = Address.parse("http://hook.test/a/b%2Fc/d?x=%2f")


@pytest.mark.parametrize(
    "target",
    [
        "/sync?code=a%2Fb%3D%3D",
        "/sync?sig=%2b%2B+%7E%41&&b=%3a;c",
        '/sync?a=[1]|{"b"}^`\\<>&c=100%&d=é',
        "/sync?a=?/?",
        "/sync?",
        "/a%2fb/%7Euser/%41%3A%40",
        "/a/../b/./c//d",
        "//sync",
        "/[a]!$&'()*+,;=:@",
    ],
)
def test_a_path_and_query_are_sent_as_they_are_written(target):
    url = Address.parse(f"http://hook.test{target}").url
    assert url.raw_path_qs == target
    assert str(url) == f"http://hook.test{target}", "what a proxy is asked for"
    by_service = Webhook(service={"name": "hook", "namespace": "test"}, path=target)
    assert Address.parse(by_service.address).url.raw_path_qs == target


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("", "/"),
        ("?a=%2F", "/?a=%2F"),
        ("/sync#part?a", "/sync"),
        ("/a b/é", "/a%20b/%C3%A9"),
        ("/a b%2f(c)", "/a%20b/%28c%29"),
        ("/100%", "/100%25"),
        ("/sync?a=b c\x00", "/sync?a=b%20c%00"),
        ("/sync\r\n", "/sync"),
    ],
)
def test_what_cannot_be_sent_as_it_is_gets_escaped(written, sent):
    assert Address.parse(f"http://hook.test{written}").url.raw_path_qs == sent


@pytest.mark.parametrize(
    ("location", "url"),
    [
        ("e%2Ff?s=%3D", "http://hook.test/a/b%2Fc/e%2Ff?s=%3D"),
        ("/%7Ee//f?", "http://hook.test/%7Ee//f?"),
        ("../../../e/.", "http://hook.test/e/"),
        ("%2E%2E/e", "http://hook.test/a/b%2Fc/%2E%2E/e"),
        ("?y=%2B", "http://hook.test/a/b%2Fc/d?y=%2B"),
        ("#part", "http://hook.test/a/b%2Fc/d?x=%2f"),
        ("//other.test", "http://other.test/"),
        ("HTTPS://other.test:1/e/../%2f", "https://other.test:1/%2f"),
        ("/\udcff?\udcff", "http://hook.test/%FF?%FF"),
    ],
)
def test_a_redirect_is_resolved_and_keeps_its_escapes(location, url):
    assert str(BASE.redirected(location).url) == url


@pytest.mark.parametrize("location", ["ftp://hook.test/", "http:sync", "http://["])
def test_a_redirect_to_anything_else_is_refused(location):
    with pytest.raises(ValueError, match="URL"):
        BASE.redirected(location)


def test_the_host_header_is_as_written_and_the_origin_is_not():
    address = Address.parse("http://Hook.test:80/")
    assert address.headers == {"Host": "Hook.test:80"}
    assert address.same_origin(BASE)
    for other in ("https://hook.test:80/", "http://hook.test:81/", "http://sub.hook.test/"):
        assert not Address.parse(other).same_origin(BASE)
    assert Address.parse("http://[::1]:81").url.host == "::1"
    assert Address.parse("http://bücher.test").url.raw_host == "xn--bcher-kva.test"


def test_a_password_goes_to_its_own_host_and_into_no_message():
    address = Address.parse("http://ann:%C3%A9%40@hook.test/sync?sig=1")
    assert address.redirected("/other").headers["Authorization"] == "Basic YW5uOsOpQA=="
    assert "Authorization" not in address.redirected("//other.test/").headers
    assert str(address) == "http://hook.test/sync"
