import base64
import json

import pytest

from tests.client.credentials.cases import CASES, TOKENS
from tests.client.credentials.servers import ENDPOINT
from tests.client.test_credentials import service_account
from tests.support.terraform import Workspace

pytestmark = pytest.mark.long

LOOK_UP = 'data "google_compute_network" "n" { name = "n" }\n'
META = 'terraform {\n  provider_meta "google" { module_name = "blueprints/fleet/v1" }\n}\n'
RAW_KEY = base64.b64encode(b"k" * 32).decode()
SECRETS = f"""
resource "google_compute_instance" "vm" {{
  name                    = "vm"
  machine_type            = "n2-standard-2"
  metadata                = {{ database = "hunter2-password" }}
  metadata_startup_script = "echo hunter2"
  boot_disk {{
    disk_encryption_key_raw = "{RAW_KEY}"
    initialize_params {{ image = "debian-cloud/debian-12" }}
  }}
  network_interface {{ network = "default" }}
}}
"""


def looking_up(folder, provider, arguments):
    (folder / "work").mkdir()
    workspace = Workspace(folder / "work", "terraform", ENDPOINT, provider)
    lines = [] if "access_token" in arguments else ["access_token = null"]
    for name, value in arguments.items():
        if name == "external_credentials":
            lines += [f"{name} {{", *(f'{key} = "{each}"' for key, each in value[0].items()), "}"]
        else:
            lines.append(f"{name} = {json.dumps(value)}")
    workspace.write(LOOK_UP + META, "\n".join(lines))
    return workspace


@pytest.mark.parametrize("name", CASES)
def test_the_official_provider_sends_the_same(name, google, tmp_path, monkeypatch):
    CASES[name].prepare(tmp_path, monkeypatch)
    looking_up(tmp_path, "official", CASES[name].arguments or {}).plan()
    CASES[name].check(google)


@pytest.mark.parametrize("provider", ["gcefleet", "official"])
def test_another_universe_is_refused(provider, google, tmp_path):
    workspace = looking_up(
        tmp_path, provider, {"credentials": service_account(TOKENS, universe_domain="cloud.invalid")}
    )
    assert "Universe domain mismatch" in str(workspace.plan(check=False))
    assert google.asked("api") == []


@pytest.mark.parametrize("provider", ["gcefleet", "official"])
def test_federation_and_the_user_agent(provider, google, tmp_path, monkeypatch):
    case = CASES["external_credentials"]
    monkeypatch.setenv("TF_APPEND_USER_AGENT", "ci/1")
    monkeypatch.setenv("GOOGLE_TERRAFORM_USERAGENT_EXTENSION", "team/2")
    looking_up(tmp_path, provider, case.arguments).plan()
    case.check(google)
    module = " blueprints/fleet/v1" if provider == "gcefleet" else ""  # The official one omits it for this data source.
    assert google.asked("api")[0].headers["user-agent"].endswith(f" ci/1 team/2{module}")


@pytest.mark.parametrize(
    ("cli", "variable", "level"),
    [
        ("terraform", "TF_LOG", "DEBUG"),
        ("terraform", "TF_LOG", "JSON"),
        ("tofu", "TF_LOG_PROVIDER", "TRACE"),
    ],
)
def test_the_debug_log(make_workspace, tmp_path, cli, variable, level):
    workspace = make_workspace(cli)
    workspace.write(SECRETS + META)
    workspace.env |= {variable: level, "TF_LOG_PATH": str(tmp_path / "log")}
    workspace.apply()
    if level != "DEBUG":
        workspace.write(SECRETS.replace("hunter2-password", "hunter2-changed") + META)
        workspace.apply()
        workspace.destroy()
    log = (tmp_path / "log").read_text()
    [insert] = [line for line in log.splitlines() if "Request" in line and "/instances?requestId" in line]
    assert json.loads(insert)["@level"] == "debug" if level == "JSON" else insert.split()[1] == "[DEBUG]"
    assert all(word in insert for word in ("startup-script", "rawKey", "n2-standard-2", "blueprints/fleet/v1"))
    assert "HTTP 200" in log
    assert [secret for secret in ("hunter2", RAW_KEY, "test-token") if secret in log] == []
