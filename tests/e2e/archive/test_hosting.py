"""Both CLIs install the archive in each way that the manual describes, and apply with it over TLS."""

import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from dev.dist import release
from gcefleet import SOURCE, __version__
from gcefleet.terraform import lock_file
from tests.client.credentials.servers import Google, serving
from tests.e2e.archive import servers
from tests.support.terraform import PROJECT

pytestmark = pytest.mark.archive

HELPER = """\
#!/bin/sh
export -p >"$0.saw"
echo '{"version": 1, "success": true, "token_type": "urn:ietf:params:oauth:token-type:jwt", "id_token": "outside"}'
"""


def use_packed_mirror(host, archive):
    host.install_from("filesystem_mirror", "path", servers.packed_mirror(host.root / "mirror", archive))


def words(result):
    return " ".join(str(result).split())


def doctor(host, unpacked, check=True):
    return host.gcefleet(unpacked, "doctor", "--offline", check=check).stdout


def rehearsal(host, unpacked, check=True):
    return host.gcefleet(unpacked, "run", "--emulator", "--", host.cli, "apply", "-auto-approve", check=check)


def test_a_fleet_lives_and_dies_from_a_packed_mirror(host, archive, unpacked, cloud):
    use_packed_mirror(host, archive)
    host.run("init")
    host.run("apply", "-auto-approve")
    assert len(cloud.vms()) == 2
    host.run("plan", "-detailed-exitcode")  # The CLI has hashed the plugin's folder again.
    assert list(filter(Path.is_file, host.home.rglob("*"))) == []  # OpenTofu makes an empty folder.

    assert "matches the archive" in doctor(host, unpacked)
    status = host.gcefleet(unpacked, "status", "--project", PROJECT, "--endpoint", host.endpoint)
    assert "2/2 ready" in status.stdout
    host.run("destroy", "-auto-approve")
    assert not cloud.vms()


def test_an_endpoint_of_an_unknown_authority_is_refused(host, archive, emulator):
    use_packed_mirror(host, archive)
    del host.env["SSL_CERT_FILE"]
    host.run("init")
    assert "certificate is not trusted" in words(host.run("apply", "-auto-approve", check=False))
    assert emulator.calls == []


def test_a_network_mirror(host, archive, unpacked, authority, cloud, tmp_path):
    with servers.serving_files(servers.network_mirror(tmp_path / "site", archive), authority[1]) as address:
        host.install_from("network_mirror", "url", f"https://{address}/")
        host.run("init")
    host.run("apply", "-auto-approve")
    assert len(cloud.vms()) == 2
    assert "hcl matches" in doctor(host, unpacked)


def test_a_registry_with_an_address_of_its_own(host, archive, unpacked, authority, key, cloud, tmp_path):
    release.write(tmp_path / "release", [archive], key)
    site = servers.registry(tmp_path / "site", tmp_path / "release", key)
    with servers.serving_files(site, authority[1]) as address:
        host.write(f"{address}/acme/gcefleet")
        sums = site / "files" / f"{release.STEM}_SHA256SUMS"
        signed = sums.read_text()
        sums.write_text(signed + "\n")
        assert re.search("signature|unknown issuer", words(host.run("init", check=False)))
        sums.write_text(signed)
        assert "signed, key ID" in words(host.run("init"))
    assert "2 added" in rehearsal(host, unpacked).stdout
    assert not cloud.vms()
    host.run("apply", "-auto-approve")
    assert len(cloud.vms()) == 2
    assert "hcl matches" in doctor(host, unpacked)

    host.run("plan", "-destroy", "-out=plan")
    (host.folder / "plan.json").write_text(host.run("show", "-json", "plan").stdout)
    assert "2 VMs" in host.gcefleet(unpacked, "check", "plan.json", check=False).stdout


def test_the_lock_file_pins_the_code(host, archive, unpacked):
    use_packed_mirror(host, archive)
    host.run("init")
    (module,) = host.folder.glob(".terraform/providers/**/gcefleet/compute/catalog.pyc")
    module.write_bytes(module.read_bytes() + b"\0")
    assert "does not match any of the checksums" in words(host.run("validate", check=False))
    assert "checksums" in words(rehearsal(host, unpacked, check=False))  # It runs what is pinned, not its own plugin.

    shutil.rmtree(host.folder / ".terraform")
    with zipfile.ZipFile(archive) as old, zipfile.ZipFile(host.root / "mirror" / SOURCE / archive.name, "w") as new:
        for entry in old.infolist():
            altered = entry.filename.endswith("gcefleet/compute/catalog.pyc")
            new.writestr(entry, old.read(entry) + b"\0" * altered, compresslevel=1)
    assert "doesn't match any of the checksums" in words(host.run("init", check=False))
    assert "No checksum" in doctor(host, unpacked, check=False)


def test_gcefleet_install_hides_the_archive_and_doctor_says_so(host, archive, unpacked):
    servers.packed_mirror(host.home / ".local/share/terraform/plugins", archive)
    host.run("init")
    shutil.rmtree(host.folder / ".terraform")
    host.start(Path(sys.executable).with_name("gcefleet"), "install")
    assert "doesn't match any of the checksums" in words(host.run("init", check=False))
    assert "Run: gcefleet uninstall" in doctor(host, unpacked, check=False)
    host.gcefleet(unpacked, "uninstall")
    host.run("init")


def installed_and_initialised(host, *, cached):
    """Returns the command that has installed the plugin."""
    if cached:
        (host.root / "cache").mkdir()
        host.env["TF_PLUGIN_CACHE_DIR"] = str(host.root / "cache")
    host.start(command := Path(sys.executable).with_name("gcefleet"), "install")
    host.run("init")
    return command


@pytest.mark.parametrize("cached", [False, True])
def test_the_move_from_gcefleet_install_and_back(host, archive, unpacked, cloud, cached):
    installed_and_initialised(host, cached=cached)
    host.run("apply", "-auto-approve")
    lock = host.folder / lock_file.NAME
    before = lock.read_text(), lock_file.digests_of(host.home), cloud.vm_ids()

    def start_over():
        lock.unlink()
        for folder in (host.folder / ".terraform/providers", *[host.root / "cache"] * cached):
            shutil.rmtree(folder / "terraform.local")
        host.run("init")
        host.run("plan", "-detailed-exitcode")

    use_packed_mirror(host, archive)
    assert "in your plugin cache" in doctor(host, unpacked, check=False)
    start_over()
    assert "matches the archive" in doctor(host, unpacked)
    del host.env["TF_CLI_CONFIG_FILE"]
    start_over()
    assert (lock.read_text(), lock_file.digests_of(host.home), cloud.vm_ids()) == before


def test_an_archive_unpacked_over_gcefleet_install_keeps_its_checksum(host, archive, unpacked):
    """init follows its link into the user's mirror. The lock file, which colleagues get, must still be right."""
    command = installed_and_initialised(host, cached=False)
    lock = host.folder / lock_file.NAME
    of_another_folder = lock.read_text()
    lock.unlink()
    use_packed_mirror(host, archive)
    host.run("init")
    assert lock_file.pins(host.folder)[SOURCE].hashes == [lock_file.checksum(lock_file.digests_of(unpacked))]

    del host.env["TF_CLI_CONFIG_FILE"]
    lock.write_text(of_another_folder)
    shutil.rmtree(re.search(r"Delete (.*), and run `gcefleet install` again", doctor(host, unpacked, check=False))[1])
    host.start(command, "install")
    host.run("validate")


def test_through_a_plugin_cache_with_another_python_in_the_way(host, archive, authority, cloud):
    """It signs in with a helper program, which must get the user's variables as they were."""
    use_packed_mirror(host, archive)
    (cache := host.root / "plugin cache").mkdir()
    (user_site := host.home / ".local/lib/python3.13/site-packages").mkdir(parents=True)
    for folder in (host.folder, user_site):
        for name in ("gcefleet.py", "json.py", "usercustomize.py"):
            (folder / name).write_text("raise SystemExit('the wrong module')")
    (host.folder / "libssl.so.3").write_text("the wrong library")
    own = dict.fromkeys(("PYTHONPATH", "LD_LIBRARY_PATH"), str(host.folder)) | {"PYTHONHOME": "/nowhere", "LC_ALL": "C"}
    host.env |= own | {"TF_PLUGIN_CACHE_DIR": str(cache), "GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES": "1"}
    (helper := host.root.parent / "helper").write_text(HELPER)
    helper.chmod(0o755)

    google = Google()
    with serving(google, authority[1], secure=True) as address:
        federation = {
            "type": "external_account",
            "audience": "//iam.invalid/projects/1/locations/global/workloadIdentityPools/a/providers/b",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": f"https://{address}/v1/token",
            "credential_source": {"executable": {"command": str(helper)}},
        }
        host.write(credentials=federation)
        host.run("init")
        (package,) = host.folder.glob(f".terraform/providers/{SOURCE}/{__version__}/*_*[0-9]")
        assert package.is_symlink()
        before = lock_file.digests_of(package)
        host.run("apply", "-auto-approve")

    assert len(cloud.vms()) == 2
    assert google.asked("sts")[0].fields["subject_token"] == "outside"
    assert lock_file.digests_of(package) == before
    saw = dict(re.findall(r"^export (\w+)=['\"]?(.*?)['\"]?$", helper.with_suffix(".saw").read_text(), re.MULTILINE))
    assert {name for name in saw if re.match("PYTHON|LD_|LC_|OPENSSL|SSL_", name)} == {*own, "SSL_CERT_FILE"}
    assert (saw["PYTHONHOME"], saw["PATH"]) == ("/nowhere", "")
