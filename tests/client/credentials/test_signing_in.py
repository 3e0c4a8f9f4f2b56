import asyncio
import json

import pytest

from gcefleet.client.errors import ApiError, CredentialsError
from gcefleet.terraform.values import DiagnosticError
from tests.client.credentials.cases import CASES, EXTERNAL, IMPERSONATE, JWT, KEY, PATH, TOKENS, call, compute_for
from tests.client.test_credentials import service_account


@pytest.mark.parametrize("name", CASES)
async def test_each_way_in(name, google, tmp_path, monkeypatch):
    CASES[name].prepare(tmp_path, monkeypatch)
    await call(**CASES[name].arguments or {})
    CASES[name].check(google)


async def test_loopback_asks_no_metadata_server(google):
    await call(compute_custom_endpoint=f"http://{google.address}/compute/v1/")
    assert [(each.kind, each.token) for each in google.seen] == [("api", "")]


@pytest.mark.parametrize(("found", "configured"), [("cloud.invalid", None), (None, "cloud.invalid")])
@pytest.mark.parametrize("source", ["key", "metadata"])
async def test_universes_must_match(google, source, found, configured):
    google.universe = found
    key = service_account(TOKENS, universe_domain=found) if source == "key" else None
    with pytest.raises(CredentialsError, match="Universe domain mismatch"):
        await call(credentials=key, universe_domain=configured)
    assert {each.kind for each in google.seen} <= {"universe"}


async def test_a_universe_has_its_own_hosts(google):
    await call(external_credentials=EXTERNAL, universe_domain="cloud.invalid", compute_custom_endpoint=None)
    hosts = [each.path for each in google.asked("proxy")]
    assert hosts == [f"{service}.cloud.invalid:443" for service in ("sts", "iamcredentials", "compute")]
    assert google.asked("iam")[0].token == "sts-token-1"


@pytest.mark.parametrize("cause", ["expired", "revoked"])
async def test_concurrent_calls_renew_once(google, cause):
    google.seconds = 60 if cause == "expired" else 3600
    compute = compute_for(credentials=KEY)
    await compute.get(PATH)
    google.revoked.add("oauth-token-1")
    await asyncio.gather(*(compute.get(PATH) for _ in range(4)))
    await compute.close()
    refused = 4 if cause == "revoked" else 0
    assert sorted(google.tokens_used()[1:]) == ["oauth-token-1"] * refused + ["oauth-token-2"] * 4
    assert len(google.asked("oauth")) == 2


@pytest.mark.parametrize(
    ("arguments", "used"), [({"credentials": KEY}, ["oauth-token-1", "oauth-token-2"]), ({"access_token": "t"}, ["t"])]
)
async def test_a_401_is_retried_once_if_there_is_another_token(google, arguments, used):
    google.revoked.update(used)
    with pytest.raises(ApiError, match="HTTP 401"):
        await call(**arguments)
    assert google.tokens_used() == used


@pytest.mark.parametrize("kind", ["universe", "metadata", "iam"])
async def test_a_busy_token_server_is_asked_again(google, kind):
    google.scripted[kind] = [(503, {"error": {"message": "Busy."}})]
    await call(**IMPERSONATE)
    assert len(google.asked(kind)) == 2
    assert google.asked("iam")[-1].token.startswith("metadata-token")


async def test_a_refusal_does_not_quote_the_identity_token(google):
    google.scripted["sts"] = [(400, {"error": "invalid_grant", "error_description": f"{JWT} has expired."})]
    with pytest.raises(CredentialsError, match=r"\(hidden\) has expired"):
        await call(external_credentials=EXTERNAL)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (None, "GOOGLE_APPLICATION_CREDENTIALS names cannot be read"),
        ("[", "not a valid JSON object"),
        (" " * (2 << 20), "larger than 1 MiB"),
        (json.dumps({"type": "impersonated_service_account"}), "lack 'source_credentials'"),
    ],
    ids=["absent", "cut short", "huge", "incomplete"],
)
async def test_a_bad_default_file_does_not_fall_back_to_another_identity(
    google, monkeypatch, tmp_path, content, complaint
):
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "key"))
    if content:
        (tmp_path / "key").write_text(content)
    with pytest.raises(CredentialsError, match=complaint):
        await call()
    assert google.seen == []


def test_a_switch_that_is_neither_on_nor_off(monkeypatch):
    monkeypatch.setenv("USER_PROJECT_OVERRIDE", "yes")
    with pytest.raises(DiagnosticError, match="true or false"):
        compute_for()
