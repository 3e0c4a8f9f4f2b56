"""Ways to sign in, and what each must send. The official provider is held to the same table."""

import json
from typing import NamedTuple

from gcefleet.client.compute import Compute
from gcefleet.provider.config import ProviderConfig, client_settings, with_environment
from tests.client.credentials.servers import ENDPOINT
from tests.client.test_credentials import service_account

PATH = "projects/p/global/networks/n"
TOKENS = "https://tokens.cloud.invalid"
PLATFORM = "https://www.googleapis.com/auth/cloud-platform"
USUAL_SCOPES = [PLATFORM, "https://www.googleapis.com/auth/userinfo.email"]
TARGET, VIA = "target@p.iam.gserviceaccount.com", "via@p.iam.gserviceaccount.com"
IAM_PATH = f"/v1/projects/-/serviceAccounts/{TARGET}:generateAccessToken"
AUDIENCE = "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/a/providers/b"
JWT = "eyJhbGciOiJub25lIn0.eyJzdWIiOiJjaSJ9.c2lnbmVk"
WELL_KNOWN = ".config/gcloud/application_default_credentials.json"

KEY = service_account(TOKENS)
USER = {"type": "authorized_user", "client_id": "c", "client_secret": "hunter2-client", "refresh_token": "hunter2-r"}
USER |= {"token_uri": f"{TOKENS}/token", "quota_project_id": "from-file"}
FEDERATED = {"type": "external_account", "audience": AUDIENCE, "token_url": f"{TOKENS}/v1/token"}
FEDERATED |= {"subject_token_type": "urn:ietf:params:oauth:token-type:jwt", "credential_source": {"file": "HOME/jwt"}}
ACTING = {"service_account_impersonation_url": TOKENS + IAM_PATH}
EXTERNAL = [{"audience": AUDIENCE, "service_account_email": TARGET, "identity_token": JWT}]
IMPERSONATE = {"impersonate_service_account": TARGET, "impersonate_service_account_delegates": [VIA]}
DELEGATED = {"delegates": [f"projects/-/serviceAccounts/{VIA}"], "scope": USUAL_SCOPES}
GIVEN = {"access_token": "given"}


class Case(NamedTuple):
    token: str  # How the token that reaches the API begins.
    arguments: dict | None = None
    variables: dict | None = None
    files: dict | None = None
    fields: dict | None = None  # By kind of server, a part of what it is sent.
    headers: dict | None = None  # A part of what the API is sent. None for a header that is not.

    def prepare(self, home, monkeypatch):
        for name, content in ({"jwt": JWT} | (self.files or {})).items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else json.dumps(content)
            (home / name).write_text(text.replace("HOME/", f"{home}/"))
        for name, value in (self.variables or {}).items():
            monkeypatch.setenv(name, value.replace("HOME/", f"{home}/"))

    def check(self, google):
        call = google.asked("api")[-1]
        assert call.token.startswith(self.token)
        assert {name: call.headers.get(name) for name in self.headers or {}} == (self.headers or {})
        for kind, fields in (self.fields or {}).items():
            sent = google.asked(kind)[-1].fields
            assert {name: sent.get(name) for name in fields} == fields
        assert {each.path for each in google.asked("iam")} <= {IAM_PATH}
        assert {each.headers["proxy-authorization"] for each in google.asked("proxy")} == {"Basic bWU6cEBzcw=="}


def paying(project):
    return {"x-goog-user-project": project}


CASES = {
    "token": Case("given", GIVEN, {"GOOGLE_CREDENTIALS": KEY}, headers=paying(None)),
    "token in a file": Case("filed", {"access_token": "~/token"}, files={"token": "filed"}),
    "token over key in the environment": Case(
        "env", {}, {"GOOGLE_OAUTH_ACCESS_TOKEN": "env", "GOOGLE_CREDENTIALS": KEY}
    ),
    "key as text": Case("oauth", {"credentials": KEY}, {"GOOGLE_OAUTH_ACCESS_TOKEN": "env"}),
    "key below ~": Case("oauth", {}, {"GOOGLE_CREDENTIALS": "~/key.json"}, files={"key.json": KEY}),
    "key over default file": Case(
        "oauth", {}, {"GCLOUD_KEYFILE_JSON": KEY, "GOOGLE_APPLICATION_CREDENTIALS": "HOME/f"}, {"f": FEDERATED}
    ),
    "default file over gcloud's": Case(
        "sts",
        {"scopes": ["a", "b"]},
        {"GOOGLE_APPLICATION_CREDENTIALS": "HOME/f"},
        {"f": FEDERATED, WELL_KNOWN: USER},
        {"sts": {"subject_token": JWT, "audience": AUDIENCE, "scope": "a b"}},
    ),
    "gcloud's file": Case(
        "oauth", files={WELL_KNOWN: USER}, fields={"oauth": {"refresh_token": "hunter2-r"}}, headers=paying(None)
    ),
    "gcloud's file with impersonation": Case(
        "iam",
        files={WELL_KNOWN: {"type": "impersonated_service_account", "source_credentials": USER} | ACTING},
        fields={"iam": {"scope": USUAL_SCOPES}},
    ),
    "metadata server": Case("metadata", fields={"metadata": {"scopes": ",".join(USUAL_SCOPES)}}),
    "impersonation from a token": Case("iam", GIVEN | IMPERSONATE, fields={"iam": DELEGATED}),
    "impersonation from a key": Case("iam", {"credentials": KEY} | IMPERSONATE, fields={"iam": DELEGATED}),
    "impersonation from the metadata server": Case("iam", {}, {"GOOGLE_IMPERSONATE_SERVICE_ACCOUNT": TARGET}),
    "federation with an account": Case(
        "iam",
        {},
        {"GOOGLE_CREDENTIALS": "~/f"},
        files={"f": FEDERATED | ACTING},
        fields={"iam": {"scope": USUAL_SCOPES}},
    ),
    "external_credentials": Case(
        "iam",
        {"external_credentials": EXTERNAL, "impersonate_service_account": VIA},
        {"GOOGLE_OAUTH_ACCESS_TOKEN": "env"},
        fields={"sts": {"subject_token": JWT, "audience": AUDIENCE, "scope": PLATFORM}, "iam": {"scope": USUAL_SCOPES}},
    ),
    "own universe": Case(
        "eyJ",
        {"credentials": service_account(TOKENS, universe_domain="cloud.invalid"), "universe_domain": "cloud.invalid"},
    ),
    "billing project alone": Case("given", GIVEN | {"billing_project": "payer"}, headers=paying(None)),
    "billing project": Case(
        "given",
        GIVEN,
        {"USER_PROJECT_OVERRIDE": "1", "GOOGLE_BILLING_PROJECT": "payer", "GOOGLE_CLOUD_QUOTA_PROJECT": "quota"},
        headers=paying("payer"),
    ),
    "quota project": Case("given", GIVEN, {"GOOGLE_CLOUD_QUOTA_PROJECT": "quota"}, headers=paying("quota")),
    "reason": Case("given", GIVEN, {"CLOUDSDK_CORE_REQUEST_REASON": "why"}, headers={"x-goog-request-reason": "why"}),
}


def compute_for(**arguments):
    config = ProviderConfig(ProviderConfig().raw | {"compute_custom_endpoint": ENDPOINT} | arguments)
    return Compute(client_settings(with_environment(config), "1.11.0"))


async def call(**arguments):
    compute = compute_for(**arguments)
    try:
        return await compute.get(PATH)
    finally:
        await compute.close()
