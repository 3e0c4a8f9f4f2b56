"""What is refused before Terraform starts, and the seal."""

import http.client
import zipfile
from urllib.parse import urlsplit

import pytest

from gcefleet.standin import RunError, overrides, state_guard
from gcefleet.standin.launcher import sealed
from gcefleet.terraform import lock_file
from gcefleet.terraform.command import parse

REAL = '{"version": 4, "resources": [{"type": "google_compute_instance"}]}'
REAL_STATES = {
    "default workspace": {"terraform.tfstate": REAL},
    "another workspace": {"terraform.tfstate.d/prod/terraform.tfstate": REAL},
    "encrypted": {"terraform.tfstate": '{"encrypted_data": "x"}'},
    "remote": {".terraform/terraform.tfstate": '{"backend": {"type": "gcs"}}'},
    "other path": {
        ".terraform/terraform.tfstate": '{"backend": {"type": "local", "config": {"path": "s"}}}',
        "s": REAL,
    },
}
WRITES = ["apply", "destroy", "import a b", "refresh", "taint a", "state rm a", "state push f", "plan -out=p"]
WRITES += ["state remove a", "state move a b", "state migrate", "workspace select -or-create a"]


def guarded(folder, line, **environment):
    return state_guard.guarded(parse([f"-chdir={folder}", *line.split()], environment), folder / "run")


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.parametrize("kind", REAL_STATES)
def test_real_state_is_not_written(tmp_path, kind):
    put(tmp_path, REAL_STATES[kind])
    for line in [*WRITES, "workspace delete -force prod", "init -migrate-state"]:
        with pytest.raises(RunError, match="refused on the emulator"):
            guarded(tmp_path, line)
    assert guarded(tmp_path, "test")[1:] == ["test"]


def test_no_state_is_left_through_a_flag_or_a_saved_plan(tmp_path):
    with pytest.raises(RunError, match="do not exist"):
        guarded(tmp_path, "apply", TF_CLI_ARGS_apply="-state-out 'kept state'")
    with zipfile.ZipFile(tmp_path / "saved", "w") as plan:
        plan.writestr("tfplan", b"\n\x03gcs\x12")
    with pytest.raises(RunError, match="saved plan"):
        guarded(tmp_path, "apply saved")


def test_only_the_pinned_binary_is_run(tmp_path):
    source = overrides.OFFICIAL_SOURCES[0]
    put(
        tmp_path,
        {f"providers/{source}/7.0.0/{system}_amd64/terraform-provider-google": "" for system in ("linux", "darwin")},
    )
    with pytest.raises(RunError, match=r"7\.1\.0, which is not in"):
        overrides.binary(lock_file.Pin(source, "7.1.0", []), tmp_path)
    with pytest.raises(RunError, match="matches no checksum"):
        overrides.binary(lock_file.Pin(source, "7.0.0", ["h1:other"]), tmp_path)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "is not initialised"),
        ({lock_file.NAME: 'provider "registry.terraform.io/hashicorp/null" {}'}, "Neither hashicorp/google"),
        ({lock_file.NAME: f'provider "{overrides.OFFICIAL_SOURCES[0]}" {{ version = "7.1.0" }}'}, "Run `init` first"),
        ({".terraform/terraform.tfstate": '{"backend": {"type": "cloud"}}'}, "TF_FORCE_LOCAL_BACKEND"),
    ],
)
def test_a_folder_where_the_prefix_would_do_nothing_is_refused(user, files, message):
    user.has("terraform")
    put(user.folder, files)
    done = user.run("--", "terraform", "plan", code=1)
    assert message in done.stderr
    assert done.stdout == ""


def test_the_seal_hides_credentials_and_refuses_tunnels(tmp_path, closed_port):
    secrets = (
        "GOOGLE_CREDENTIALS",
        "GOOGLE_OAUTH_ACCESS_TOKEN",
        "GOOGLE_APPLICATION_CREDENTIALS",
        "no_proxy",
        "NO_PROXY",
    )
    environment = dict.fromkeys(secrets, "*") | {"GOOGLE_PROJECT": "mine"}
    with sealed(environment, tmp_path):
        assert "*" not in environment.values()
        assert environment["GOOGLE_PROJECT"] == "mine"
        connection = http.client.HTTPConnection(urlsplit(environment["HTTPS_PROXY"]).netloc)
        connection.set_tunnel("127.0.0.1", closed_port)
        with pytest.raises(OSError, match="403 gcefleet run has sealed"):
            connection.connect()
