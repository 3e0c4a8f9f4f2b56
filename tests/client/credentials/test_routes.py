"""Proxies, certificate authorities, and where a secret may not go."""

import json

import pytest

from gcefleet.client.errors import ClientError, CredentialsError
from gcefleet.client.network import proxy_for
from tests.client.credentials.cases import FEDERATED, GIVEN, IMPERSONATE, KEY, call
from tests.client.credentials.servers import serving
from tests.client.test_credentials import service_account


@pytest.mark.parametrize(
    ("no_proxy", "host", "direct"),
    [
        ("*", "a.invalid", True),
        ("x.invalid, Cloud.invalid", "a.cloud.invalid", True),
        ("cloud.invalid", "cloud.invalid", True),
        ("cloud.invalid", "mycloud.invalid", False),
        (".cloud.invalid", "cloud.invalid", False),
        ("*.cloud.invalid", "a.cloud.invalid", True),
        ("cloud.invalid:443", "cloud.invalid", True),
        ("cloud.invalid:8443", "cloud.invalid", False),
        ("192.0.2.0/24", "192.0.2.7", True),
        ("192.0.2.0/30", "192.0.2.7", False),
        ("[2001:db8::1]:443", "[2001:db8::1]", True),
        (",", "a.invalid", False),
    ],
)
def test_no_proxy(monkeypatch, no_proxy, host, direct):
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert (proxy_for(f"https://{host}/") is None) == direct


@pytest.mark.parametrize("proxy", ["socks5://me:hunter2@127.0.0.1:1", "http://me:hunter2/x@127.0.0.1"])
def test_a_bad_proxy_is_not_quoted(monkeypatch, proxy):
    monkeypatch.setenv("HTTPS_PROXY", proxy)
    with pytest.raises(ClientError, match="HTTPS_PROXY must be") as caught:
        proxy_for("https://a.invalid/")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("form", ["utf-8-sig", "utf-16", "folder"])
async def test_a_private_authority(google, authority, monkeypatch, tmp_path, form):
    bundle, tls = authority
    file = tmp_path / "company.crt"
    file.write_text(bundle.read_text(), encoding=form.replace("folder", "ascii"), newline="\r\n")
    monkeypatch.delenv("SSL_CERT_FILE")
    monkeypatch.setenv(*("SSL_CERT_DIR", f"/absent:{tmp_path}") if form == "folder" else ("SSL_CERT_FILE", str(file)))
    with serving(google, tls, secure=True) as address:
        origin = f"https://{address}"
        await call(credentials=service_account(origin), compute_custom_endpoint=f"{origin}/compute/v1/")
    assert [each.kind for each in google.seen] == ["oauth", "api"]


@pytest.mark.parametrize("arguments", [GIVEN, {"credentials": KEY}], ids=["api", "token"])
async def test_an_unknown_authority_is_told_nothing(google, monkeypatch, tmp_path, arguments):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent"))
    with pytest.raises(ClientError, match="Set SSL_CERT_FILE"):
        await call(**arguments)
    assert {each.kind for each in google.seen} == {"proxy"}


async def test_a_key_follows_no_redirect(google):
    google.scripted["oauth"] = [(307, {}, ("Location", f"http://{google.address}/elsewhere"))]
    with pytest.raises(CredentialsError, match="redirects"):
        await call(credentials=KEY)
    assert google.asked("other") == []


async def test_a_bearer_for_the_subject_token_needs_https(google):
    source = {"url": "http://issuer.invalid/jwt", "headers": {"Authorization": "Bearer secret"}}
    with pytest.raises(CredentialsError, match="plain HTTP"):
        await call(credentials=json.dumps(FEDERATED | {"credential_source": source}))


async def test_netrc_does_not_replace_the_token(google, tmp_path):
    (tmp_path / ".netrc").write_text("default login me password hunter2")
    await call(**GIVEN | IMPERSONATE)
    assert google.asked("iam")[0].token == "given"
