"""The archive's Python needs only glibc, and heeds nothing of the user's own Python."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from gcefleet import __version__
from gcefleet.commands.install import mirror
from gcefleet.terraform import lock_file
from tests.client.credentials.cases import CASES
from tests.client.credentials.test_under_terraform import looking_up
from tests.e2e.archive.host import bare_environment
from tests.support.tools import ROOT

pytestmark = pytest.mark.archive

IMPORT_ALL = """
import importlib, sys
for name in sys.argv[1:]:
    importlib.import_module(name)
print(open("/proc/self/maps").read())
"""
AUTHORITIES = """
import json
from gcefleet.client.network import tls_context
print(json.dumps([each["subject"][-1][0][1] for each in tls_context().get_ca_certs()]))
"""


def python(unpacked, code, *args, **env):
    command = [unpacked / "python/python3", "-c", code, *args]
    return subprocess.check_output(command, env=bare_environment() | env, text=True)


def test_every_module_loads_with_no_library_of_the_host_but_glibc(unpacked):
    (site,) = unpacked.glob("lib/python*/site-packages")
    ours = [file.relative_to(ROOT / "src") for file in (ROOT / "src/gcefleet").rglob("*.py")]
    native = [file.relative_to(top) for top in (site, site.with_name("lib-dynload")) for file in top.rglob("*.so")]
    names = {str(file).partition(".")[0].removesuffix("/__init__").replace("/", ".") for file in ours + native}
    maps = python(unpacked, IMPORT_ALL, *sorted(names - {"gcefleet.testing._pytest_plugin"}))

    loaded = set(map(Path, re.findall(r" (/.*\.so[.\d]*)$", maps, re.MULTILINE)))
    assert set(unpacked.glob("lib/*.so*")) <= loaded
    outside = {file.name for file in loaded if not file.is_relative_to(unpacked)}
    assert [name for name in outside if not re.match(r"(ld|lib(c|m|dl|rt|util|pthread))[-.]", name)] == []


def test_it_trusts_public_authorities_and_those_that_it_is_given(unpacked, authority):
    def trusted(**env):
        return json.loads(python(unpacked, AUTHORITIES, **env))

    assert "GTS Root R1" in (public := trusted())
    for env in ({"SSL_CERT_FILE": authority[0]}, {"SSL_CERT_DIR": authority[0].parent}):
        assert sorted(trusted(**env)) == sorted([*public, "authority"])


def test_the_command_works_and_writes_nothing_into_the_archive(unpacked, host, tmp_path):
    """`run` and `doctor` start Python again, without the start script."""
    before = lock_file.digests_of(unpacked)
    (tmp_path / "gcefleet.py").write_text("raise SystemExit('the wrong gcefleet')")
    host.env |= {"PYTHONPATH": str(tmp_path), "PYTHONHOME": str(tmp_path), "PYTHONOPTIMIZE": "1", "PYTHON_GIL": "0"}
    host.env |= dict.fromkeys(("PYTHONEXECUTABLE", "__PYVENV_LAUNCHER__", "_PYTHON_SYSCONFIGDATA_NAME"), "another")
    host.gcefleet(unpacked, "run", "--emulator", "--", host.cli, "init")
    done = host.gcefleet(unpacked, "run", "--emulator", "--", host.cli, "apply", "-auto-approve", "-no-color")
    assert "2 added" in done.stdout
    host.gcefleet(unpacked, "install")
    assert "completes the handshake" in host.gcefleet(unpacked, "doctor", "--offline").stdout
    assert lock_file.digests_of(unpacked) == before


def test_the_command_starts_through_links(unpacked, tmp_path):
    (tmp_path / "folder").symlink_to(unpacked / "bin")
    (tmp_path / "gcefleet").symlink_to("folder/gcefleet")
    for command in (tmp_path / "gcefleet", tmp_path / "folder/gcefleet", "folder/gcefleet"):
        said = subprocess.check_output([command, "--version"], cwd=tmp_path, env={"CDPATH": tmp_path}, text=True)
        assert __version__ in said


@pytest.mark.parametrize("name", CASES)
def test_every_way_to_sign_in(name, unpacked, google, tmp_path, monkeypatch):
    """google-auth imports much only when a kind of credentials needs it."""
    CASES[name].prepare(tmp_path, monkeypatch)
    workspace = looking_up(tmp_path, "gcefleet", CASES[name].arguments or {})
    mirror.install(workspace.path / ".mirror", unpacked / mirror.EXECUTABLE)
    workspace.plan()
    CASES[name].check(google)


@pytest.mark.parametrize("cli", ["terraform"])
def test_the_demo(unpacked, host):
    """It draws tables, and the archive leaves out some of what rich depends on."""
    assert "No VM is left." in host.gcefleet(unpacked, "demo").stdout
