"""The certificate authorities that are trusted are those that a Go program would trust."""

import ssl

import pytest
import trustme

from metacontroller.runtime import network

BROKEN = b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"


def pem(name):
    return trustme.CA(organization_name=name).cert_pem.bytes()


def trusted(authorities=None):
    network.tls_context.cache_clear()
    certificates = network.tls_context(authorities, None).get_ca_certs()
    network.tls_context.cache_clear()
    return {dict(part[0] for part in each["subject"]).get("organizationName") for each in certificates}


@pytest.fixture(autouse=True)
def system(monkeypatch, tmp_path):
    """A system with one authority in its bundle, and one in its folder."""
    (tmp_path / "bundle").write_bytes(pem("bundle"))
    (tmp_path / "certs").mkdir()
    (tmp_path / "certs/company.crt").write_bytes(pem("folder"))
    missing = str(tmp_path / "missing")
    paths = ssl.DefaultVerifyPaths(None, None, "", missing, "", missing)
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: paths)
    monkeypatch.setattr(network, "_SYSTEM_BUNDLES", [tmp_path / "bundle"])
    monkeypatch.setattr(network, "_SYSTEM_FOLDERS", [tmp_path / "certs"])
    monkeypatch.setenv("SSL_CERT_FILE", "")
    monkeypatch.setenv("SSL_CERT_DIR", "")


def test_a_file_of_any_name_in_the_systems_folder_is_trusted():
    assert trusted() == {"bundle", "folder"}


def test_ssl_cert_file_replaces_only_the_bundle(monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "own"))
    assert trusted() == {"folder"}
    (tmp_path / "own").write_bytes(BROKEN + pem("own"))
    assert trusted() == {"own", "folder"}


def test_ssl_cert_dir_lists_folders_that_replace_only_the_systems(monkeypatch, tmp_path):
    (tmp_path / "mounted/..data").mkdir(parents=True)
    (tmp_path / "mounted/..data/ca").write_bytes(pem("linked"))
    (tmp_path / "mounted/ca").symlink_to("..data/ca")
    (tmp_path / "mounted/dangling").symlink_to("nowhere")
    (tmp_path / "plain/deeper").mkdir(parents=True)
    (tmp_path / "plain/deeper/ca.pem").write_bytes(pem("too deep"))
    (tmp_path / "plain/two.txt").write_bytes(pem("first") + BROKEN + pem("second"))
    (tmp_path / "plain/binary").write_bytes(bytes(range(256)))
    monkeypatch.setenv("SSL_CERT_DIR", f"{tmp_path}/missing:{tmp_path}/mounted::{tmp_path}/plain")
    assert trusted() == {"bundle", "linked", "first", "second"}


def test_a_given_bundle_replaces_the_system_and_may_be_untidy():
    untidy = "\ufeff".encode() + pem("a").replace(b"\n", b"\r\n") + BROKEN + "# Ünï\n".encode() + pem("b")
    assert trusted(untidy) == {"a", "b"}
    with pytest.raises(ssl.SSLError, match="no valid PEM"):
        trusted(BROKEN)
