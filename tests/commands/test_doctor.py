# ruff: noqa: F811
import hashlib
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from click.testing import CliRunner
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from gcefleet import SOURCE, __version__
from gcefleet.cli.main import main
from gcefleet.commands.doctor.credentials import check_credentials
from gcefleet.commands.install import mirror
from gcefleet.terraform import lock_file
from tests.commands.install.conftest import home  # noqa: F401
from tests.support import tools
from tests.support.terraform import run_cli

OURS = f'"{SOURCE}"'
MIRROR = 'filesystem_mirror {\n path = "MIRROR"\n}\n'
REQUIRES = f"terraform {{\n required_providers {{\n google = {{ source = {OURS} }}\n }}\n}}\n"


def block(body):
    return f"provider_installation {{\n{body}\n}}\n"


# Each configuration, and the fault that it has, if any.
CONFIGURATIONS = [
    ("# provider_installation {\n/* direct {} */ disable_checkpoint = true\n", None),
    (block(MIRROR), None),
    (block(MIRROR + 'direct { exclude = ["terraform.local/*/*"] }'), None),
    (json.dumps({"provider_installation": {"filesystem_mirror": [{"path": "MIRROR"}]}}), None),
    (block("direct {}"), "hides"),
    (block('dev_overrides { "a/b" = "/nowhere" }'), "hides"),
    (block('filesystem_mirror {\n path = "MIRROR"\n include = ["*/*"]\n}'), "hides"),
    (block('filesystem_mirror { path = "/nowhere" }'), "hides"),
    (block(MIRROR + "direct {}"), "ask a registry"),
]


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def programs(tmp_path, monkeypatch, request):
    if "cli" in request.fixturenames:
        request.getfixturevalue("cli")  # It is found on the usual PATH.
    folder = tmp_path / "bin"
    folder.mkdir()
    script(folder / "terraform", "echo Terraform v1.11.4")
    monkeypatch.setenv("PATH", str(folder))
    return folder


@pytest.fixture
def installed(programs, monkeypatch):
    monkeypatch.delenv("TF_CLI_CONFIG_FILE")
    return mirror.install(mirror.default_directory())


@pytest.fixture
def no_launch(monkeypatch):
    monkeypatch.setattr("gcefleet.commands.doctor.plugin._handshake_failure", lambda shim: None)


def doctor(*args):
    result = CliRunner().invoke(main, ["doctor", "--offline", *map(str, args)], catch_exceptions=False)
    faults = [line for line in result.output.splitlines() if line.startswith("fault")]
    assert result.exit_code == bool(faults), result.output
    return "\n".join(faults), result.output


def configure(file, text, encoding="utf-8"):
    file.write_text(text.replace("MIRROR", str(mirror.default_directory())), encoding)


def test_a_sound_machine_has_no_fault(installed):
    faults, output = doctor()
    assert not faults
    assert "completes the handshake" in output


@pytest.mark.parametrize(
    ("body", "said"), [(None, "Neither"), ("echo Terraform v1.5.7", "too old"), ("", "no version")]
)
def test_the_cli(installed, no_launch, programs, body, said):
    script(programs / "terraform", body)
    if body is None:
        (programs / "terraform").unlink()
    assert said in doctor()[0]


def test_a_plugin_that_is_missing_changed_stale_or_broken(installed, tmp_path):
    installed.write_text("changed")
    assert "has been changed" in doctor()[0]
    installed.unlink()
    assert "is not installed" in doctor()[0]
    mirror.install(mirror.default_directory(), tmp_path / "plugin")
    assert "which is gone" in doctor()[0]
    script(tmp_path / "plugin", r"printf 'No module named \033[2Jhpack' >&2")
    faults, output = doctor()
    assert r"does not start: No module named \x1b[2Jhpack" in faults
    assert "another gcefleet" in output


def test_of_several_empty_mirrors_the_usual_one_is_advised(programs, tmp_path, monkeypatch):
    monkeypatch.setenv("TF_CLI_CONFIG_FILE", str(tmp_path / "cli.tfrc"))
    configure(tmp_path / "cli.tfrc", block('filesystem_mirror { path = "/other" }\n' + MIRROR))
    assert "Run: gcefleet install\n" in doctor()[1]


def test_a_mirror_elsewhere_needs_configuration_or_dir(programs, no_launch, tmp_path):
    CliRunner().invoke(main, ["install", "--dir", str(tmp_path / "mirror")])
    assert "does not look in" in doctor()[0]
    assert not doctor("--dir", tmp_path / "mirror")[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("text", "said"),
    [
        *CONFIGURATIONS,
        (block(f'dev_overrides {{ {OURS} = "/nowhere" }}\n{MIRROR}'), "it is not there"),
        ('credentials "host" { token = "SECRET', "not valid HCL"),
    ],
)
def test_the_cli_configuration(installed, no_launch, home, text, said, encoding):
    configure(home / ".terraformrc", text, encoding)
    faults, output = doctor()
    assert said in faults if said else not faults
    assert "SECRET" not in output


def test_each_cli_has_its_own_files(installed, no_launch, home, programs):
    script(programs / "tofu", "echo OpenTofu v1.11.0")
    configure(home / ".terraformrc", block("direct {}"))
    assert doctor()[0].count("hides") == 2
    (home / ".tofurc").touch()
    assert "OpenTofu" not in doctor()[0]
    (home / ".terraformrc").rename(home / ".terraform.d" / "extra.tfrc")
    assert doctor()[0].count("extra.tfrc hides") == 2


@pytest.mark.long
@pytest.mark.parametrize(("text", "said"), CONFIGURATIONS)
def test_init_agrees(cli, installed, no_launch, programs, home, text, said):
    """Its look-ups of a registry end at the isolation fixture's proxy."""
    (programs / "terraform").unlink()
    (programs / cli).symlink_to(tools.cli(cli))
    configure(home / ".terraformrc", text)
    Path("main.tf").write_text(REQUIRES)
    assert run_cli(cli, Path(), "init", check=False).ok == (not said)
    assert bool(doctor()[0]) == bool(said)


@pytest.mark.long
def test_a_configuration_that_the_cli_refuses_is_a_fault_and_a_missing_one_is_not(
    cli, installed, no_launch, programs, home, monkeypatch
):
    (programs / "terraform").unlink()
    (programs / cli).symlink_to(tools.cli(cli))
    monkeypatch.setenv("TF_CLI_CONFIG_FILE", str(home / "cli.tfrc"))
    assert not doctor()[0]
    configure(home / "cli.tfrc", block(MIRROR), "utf-16")
    assert "finds errors in it" in doctor()[0]


@pytest.mark.parametrize(
    ("version", "hash", "said"),
    [("0.0.1", "h1:x", "pins gcefleet 0.0.1"), (__version__, "h1:x", "No checksum"), (__version__, '"', "not valid")],
)
def test_the_lock_file(installed, no_launch, version, hash, said):
    Path(".terraform.lock.hcl").write_text(f'provider {OURS} {{\n version = "{version}"\n hashes = ["{hash}",]\n}}\n')
    assert said in doctor()[0]


def packed(directory, version=__version__, text="echo I am no plugin"):
    """Puts an archive in a mirror. Returns it, and its checksum."""
    (directory / SOURCE).mkdir(parents=True, exist_ok=True)
    file = directory / SOURCE / f"{mirror.EXECUTABLE}_{version}_{mirror.platforms()[0]}.zip"
    name, content = f"{mirror.EXECUTABLE}_v{version}", f"#!/bin/sh\n{text}\n".encode()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, content)
    return file, lock_file.checksum({name: hashlib.sha256(content).hexdigest()})


def lock(checksum, version=__version__, source=SOURCE):
    Path(lock_file.NAME).write_text(f'provider "{source}" {{\n version = "{version}"\n hashes = ["{checksum}"]\n}}\n')


def unpack(file, directory, version=__version__, source=SOURCE):
    with zipfile.ZipFile(file) as archive:
        archive.extractall(folder := directory / source / version / mirror.platforms()[0])
    file.unlink()
    return folder


@pytest.mark.parametrize("version", [__version__, "0.0.1"])
def test_a_lock_file_that_pins_an_archive(programs, no_launch, version):
    file, checksum = packed(mirror.default_directory(), version)
    assert not doctor()[0]
    for each in (f"zh:{hashlib.sha256(file.read_bytes()).hexdigest()}", checksum):
        lock(each, version)
        assert not doctor()[0]
    packed(mirror.default_directory(), version, "another")
    assert "No checksum" in doctor()[0]
    unpack(packed(mirror.default_directory(), version)[0], mirror.default_directory(), version)
    assert not doctor()[0]


@pytest.mark.parametrize("pinned", ["0.0.1", __version__])
def test_a_team_mirror_that_lacks_the_pinned_version(programs, tmp_path, pinned):
    for version in ("9.9.0", "9.10.0"):
        packed(tmp_path / "team", version, f"echo I am {version}")
    lock("h1:x", pinned)
    faults, output = doctor("--dir", tmp_path / "team")
    assert "has only 9.9.0 and 9.10.0" in faults
    assert "I am 9.10.0" in faults
    assert "gcefleet install" not in output


def test_a_sound_mirror_does_not_excuse_an_altered_copy(programs, no_launch, tmp_path):
    lock(packed(mirror.default_directory())[1])
    folder = unpack(packed(tmp_path)[0], Path(".terraform/providers"))
    assert not doctor()[0]
    (folder / "added").touch()
    faults, output = doctor()
    assert f"is that of {folder.absolute()}" in faults
    assert f"Delete {folder.absolute().parents[1]}," in output


def test_an_archive_that_is_broken(programs):
    file, checksum = packed(mirror.default_directory())
    lock(checksum)
    assert "does not start: I am no plugin" in doctor()[0]
    file.write_text("cut short")
    assert "Cannot unpack" in doctor()[0]


def test_an_archive_and_an_installation_of_one_version(installed, no_launch, home, tmp_path):
    file, checksum = packed(mirror.default_directory())
    lock(checksum)
    assert "init first finds what `gcefleet install` put" in doctor()[0]
    packed(tmp_path / "team")
    configure(home / ".terraformrc", block(f'filesystem_mirror {{ path = "{tmp_path / "team"}" }}\n{MIRROR}'))
    assert not doctor()[0]

    (home / ".terraformrc").unlink()
    unpack(file, Path(".terraform/providers"))  # As after `init -plugin-dir`.
    faults, output = doctor()
    assert not faults
    assert "a new init may take" in output


def test_install_does_not_hide_an_archive():
    packed(mirror.default_directory())
    result = CliRunner().invoke(main, ["install"])
    assert result.exit_code == 1
    assert "Installing would hide it" in result.output
    assert not any(file.exists() for file in mirror.files(mirror.default_directory()))


@pytest.mark.parametrize("source", [SOURCE, "registry.invalid/acme/gcefleet"])
def test_an_archive_from_a_server(programs, monkeypatch, tmp_path, source):
    if source == SOURCE:
        configure(tmp_path / "cli.tfrc", block('network_mirror { url = "https://me:SECRET@mirror.invalid/" }'))
        monkeypatch.setenv("TF_CLI_CONFIG_FILE", str(tmp_path / "cli.tfrc"))
    file, checksum = packed(tmp_path)
    lock(checksum, source=source)
    faults, output = doctor()
    assert not faults
    assert "yet to fetch" in output
    assert "SECRET" not in output
    folder = unpack(file, Path(".terraform/providers"), source=source)
    assert "hcl matches" in doctor()[1]
    (folder / "added").touch()
    assert "No checksum" in doctor()[0]


def test_a_network_mirror_that_hides_an_installation_is_warned_of(installed, home):
    configure(home / ".terraformrc", block('network_mirror { url = "https://mirror.invalid/" }'))
    faults, output = doctor()
    assert not faults
    assert "If that mirror lacks gcefleet" in output


@pytest.fixture
def token_server(monkeypatch):
    """GOOGLE_CREDENTIALS is a key whose tokens come from here."""
    finished = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            server.asked += 1
            if not server.status:
                finished.wait()
                return
            answer = (
                {"access_token": "SECRET", "expires_in": 3600} if server.status == 200 else {"error": "invalid_grant"}
            )
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.status = 0, 200
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        formats = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        key = {
            "type": "service_account",
            "client_email": "me@fleet-test.iam.gserviceaccount.com",
            "private_key": rsa.generate_private_key(65537, 2048).private_bytes(*formats).decode(),
            "token_uri": f"http://127.0.0.1:{server.server_port}/token",
        }
        monkeypatch.setenv("GOOGLE_CREDENTIALS", json.dumps(key))
        yield server
        finished.set()
        server.shutdown()


@pytest.mark.parametrize(
    ("status", "seconds", "level", "said"),
    [
        (200, 120, "ok", "got a token"),
        pytest.param(200, None, "ok", "no token was asked for", marks=pytest.mark.long),
        pytest.param(400, 120, "fault", "invalid_grant", marks=pytest.mark.long),
        pytest.param(None, 3, "fault", "no token within 3 s", marks=pytest.mark.long),
    ],
)
def test_a_token(token_server, monkeypatch, status, seconds, level, said):
    monkeypatch.setenv("GCLOUD_KEYFILE_JSON", "unused")
    token_server.status = status
    found = check_credentials(seconds)
    assert found.level == level, found
    assert found.text.startswith("from GOOGLE_CREDENTIALS, which wins over GCLOUD_KEYFILE_JSON")
    assert said in found.text
    assert not any(secret in str(found) for secret in ("SECRET", "PRIVATE KEY"))
    assert seconds or not token_server.asked


@pytest.mark.long
@pytest.mark.parametrize("name", ["GOOGLE_CREDENTIALS", "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_OAUTH_ACCESS_TOKEN"])
def test_a_bad_value_is_a_fault_and_is_not_shown(monkeypatch, name):
    monkeypatch.setenv(name, '{"private_key": "SECRET"')
    found = check_credentials(None)
    assert found.level == "fault"
    assert name in found.remedy
    assert "SECRET" not in str(found)


@pytest.mark.long
def test_no_credentials_at_all():
    assert [check_credentials(seconds).level for seconds in (None, 120)] == ["warning", "fault"]


def test_none_are_searched_for_with_a_loopback_endpoint(monkeypatch, closed_port):
    monkeypatch.setenv("GOOGLE_COMPUTE_CUSTOM_ENDPOINT", f"http://127.0.0.1:{closed_port}/compute/v1/")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "missing.json")
    assert check_credentials(120).level == "ok"
